"""The training samples, and which of the three models may train on each."""

import csv
import re
import zlib
from collections.abc import Iterator
from enum import IntEnum
from pathlib import Path

from tocsin.ingest.files.source import open_text
from tocsin.model.datasets.corpora.base import GOODS, IRRELEVANT, PRIORITY, RESCUE, Sample
from tocsin.model.datasets.corpora.crisislex import read_crisislex
from tocsin.model.datasets.corpora.haiti import read_haiti
from tocsin.model.datasets.corpora.idrisi import read_idrisi
from tocsin.model.datasets.corpora.invented import read_invented
from tocsin.model.datasets.corpora.italy import read_italy
from tocsin.model.datasets.corpora.messages import read_messages
from tocsin.model.datasets.corpora.nepal import read_nepal
from tocsin.model.datasets.corpora.parallel import join_sentences, read_parallel
from tocsin.model.datasets.corpora.trecis import EDITIONS, read_trecis
from tocsin.model.locations.spans import strip_markup
from tocsin.model.text.language import detect_language


class Split(IntEnum):
    """A model trains on the samples of its own split and the lower ones, and is tested on the next."""

    VALIDATION = 0  # settings are chosen on this model, and it calibrates the other two
    STAND_IN = 1  # the model card's figures
    FINAL = 2  # the bundled model
    HELD_OUT = 3


type SplitSample = tuple[Split, Sample]

INVENTED_DIRECTORY = Path(__file__).with_name("invented")
VALIDATION_EVENTS = {
    *("hurricaneFlorence2018", "hurricane_florence_2018", "shootingDallas2017"),
    *("earthquakeBohol2013", "2013_Bohol_earthquake", "manilaFloods2013", "2013_Manila_floods"),
    *("albertaFloods2013", "2013_Alberta_floods", "australiaBushfire2013", "2013_Australia_bushfire"),
    *("bostonBombings2013", "2013_Boston_bombings", "2013_Brazil_nightclub_fire"),
    *("philipinnesFloods2012", "2012_Philipinnes_floods"),
}
ITALIAN_EVENTS = {"italyEarthquakes2012", "2012_Italy_earthquakes", "2013_Sardinia_floods"}
VALIDATION_PERCENT = {"messages": 15, "invented": 8}
REFERENCE_PERCENT = 10  # of CrisisLex: no model trains on these, so they can compare the models' scales
DUPLICATE_PREFIX_LENGTH = 40
REQUEST_TARGETS = {
    "rescue": {RESCUE: 1.0, IRRELEVANT: 0.0, PRIORITY: 1.0},
    "missing": {RESCUE: 1.0, IRRELEVANT: 0.0, PRIORITY: 0.75},
    "goods": {RESCUE: 0.0, GOODS: 1.0, IRRELEVANT: 0.0, PRIORITY: 0.75},
    "none": {RESCUE: 0.0},
}


def read_samples(data_directory: Path) -> list[SplitSample]:
    """A post that occurs in several corpora, or as a retweet, takes the highest split of its copies."""
    with open_text(Path(__file__).with_name("request_labels.csv")) as lines:
        request_labels = {row["id"]: row["label"] for row in csv.DictReader(lines)}
    samples = list(_read_posts(data_directory))
    highest_split: dict[str, Split] = {}
    for split, sample in samples:
        # The assessors' SearchAndRescue is mostly news of a rescue. Here it means a call for one.
        if sample.corpus != "haiti" and (label := request_labels.get(sample.id)):
            sample.targets |= REQUEST_TARGETS[label]
        elif sample.corpus.startswith("trecis") and sample.targets[RESCUE]:
            del sample.targets[RESCUE]
        for key in _get_duplicate_keys(sample):
            highest_split[key] = max(split, highest_split.get(key, split))
    samples = [(max(map(highest_split.__getitem__, _get_duplicate_keys(s))), s) for _, s in samples]
    sentences = list(read_parallel(data_directory))
    return samples + [(Split.VALIDATION, sample) for sample in (*sentences, *join_sentences(sentences))]


def _read_posts(data_directory: Path) -> Iterator[SplitSample]:
    judged_ids = set()
    for edition in EDITIONS:
        for sample in read_trecis(data_directory, edition):
            judged_ids.add(sample.id)
            yield Split.FINAL if edition == "2019B-test" else _assign_split(sample), sample
    for reader in (
        (sample for sample in read_crisislex(data_directory) if sample.id not in judged_ids),
        read_messages(data_directory, "train"),
        read_nepal(data_directory),
        read_idrisi(data_directory, "en", "train"),
        read_idrisi(data_directory, "ar", "train"),
        read_haiti(data_directory),
        read_italy(data_directory),
        *map(read_invented, sorted(INVENTED_DIRECTORY.glob("*/"))),
    ):
        yield from ((_assign_split(sample), sample) for sample in reader)
    for reader in (
        read_messages(data_directory, "test"),
        read_idrisi(data_directory, "en", "test"),
        read_idrisi(data_directory, "ar", "test"),
    ):
        yield from ((Split.HELD_OUT, sample) for sample in reader)


def _assign_split(sample: Sample) -> Split:
    corpus, percentile = sample.corpus, zlib.crc32(f"{sample.event}{sample.id}".encode()) % 100
    is_rescue_call = corpus == "idrisi" and sample.targets.get(PRIORITY) == 1
    is_italian = sample.event in ITALIAN_EVENTS or (
        corpus != "invented" and detect_language(sample.text) == "it"
    )
    if corpus == "invented" and sample.event == "test":
        return Split.HELD_OUT
    if corpus in ("haiti", "italy") or is_rescue_call or (is_italian and corpus != "messages"):
        return Split.FINAL
    if sample.event in VALIDATION_EVENTS or percentile < VALIDATION_PERCENT.get(corpus, 0):
        return Split.STAND_IN
    return Split.HELD_OUT if corpus == "crisislex" and percentile < REFERENCE_PERCENT else Split.VALIDATION


def _get_duplicate_keys(sample: Sample) -> list[str]:
    """A prefix matches truncated retweets. The id keeps a message with its translation."""
    keys = [f"{sample.event}/{sample.id}"]
    for text in filter(None, (sample.text, sample.english)):
        letters = re.sub(r"[\W\d_]", "", strip_markup(text).removesuffix(" http")).casefold()
        if len(letters) > DUPLICATE_PREFIX_LENGTH / 3:
            keys.append(letters[:DUPLICATE_PREFIX_LENGTH])
    return keys
