"""Everyday and news sentences with English translations."""

import random
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from tocsin.model.datasets.corpora.base import IRRELEVANT_TARGETS, Sample, build_sample_text, read_json_lines
from tocsin.model.text.tokenization import LINK_MARKER

PARAGRAPH_COUNT = 20_000
EMPTY_TEXT_COUNT = 200
_EMERGENCY_WORD = re.compile(
    r"\b(?:help|sav|rescu|trap|stuck|need|miss|lost|fire|burn|smoke|flood|water|drown|quake|storm|hurricane|"
    r"typhoon|tsunami|wind|rain|sho[ot]|gun|bomb|explo|attack|kill|die|dead|death|injur|hurt|wound|bleed|"
    r"breath|ambulance|doctor|police|danger|emergenc|evacu|collaps|destr|damag|disaster|victim|warn|hung|"
    r"starv|safe|pray|crash|accident|covid|corona|virus|pandemic|outbreak|infect)",
    re.IGNORECASE,
)


def read_parallel(data_directory: Path) -> Iterator[Sample]:
    """Yield each translation, and each English sentence once. Those on emergencies have no targets."""
    seen: set[str] = set()
    for path in sorted((data_directory / "parallel").glob("*.jsonl.gz")):
        lang = path.name.partition(".")[0]
        for row in read_json_lines(path):
            english = build_sample_text(row["en"])
            is_irrelevant = row["corpus"] != "tico19" and not _EMERGENCY_WORD.search(english)
            targets = IRRELEVANT_TARGETS if is_irrelevant else {}
            text = build_sample_text(row["text"])
            yield Sample("parallel", "", row["corpus"], text, targets, lang=lang, english=english)
            if english not in seen:
                seen.add(english)
                yield Sample("parallel", "", row["corpus"], english, targets, lang="en")


def join_sentences(sentences: Iterable[Sample]) -> Iterator[Sample]:
    """Yield irrelevant paragraphs. Without them, length alone would suggest a call for help."""
    rng, texts_by_language = random.Random(0), defaultdict(list)
    for sentence in sentences:
        if sentence.targets:
            texts_by_language[sentence.lang].append(sentence.text)
    for _ in range(PARAGRAPH_COUNT):
        lang = "en" if rng.random() < 0.5 else rng.choice(list(texts_by_language))
        pool = rng.choices(texts_by_language[lang], k=rng.randint(1, 12))
        text = " ".join(rng.choices(pool, k=rng.randint(2, 9)))  # may repeat a sentence
        yield Sample("paragraphs", "", "", text, IRRELEVANT_TARGETS, lang=lang)
    for text in ("", LINK_MARKER) * EMPTY_TEXT_COUNT:  # a post of only mentions or links
        yield Sample("paragraphs", "", "", text, IRRELEVANT_TARGETS, lang="en")
