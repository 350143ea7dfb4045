"""Writes run files: label paths, or the format of a TREC-IS edition."""

import gzip
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import orjson

from tocsin.model.datasets.examples import PRIORITIES, Example, get_priority_level
from tocsin.model.datasets.runs import Run
from tocsin.schemas import trecis_types
from tocsin.schemas.records import Prediction

RUN_TAG = "tocsin"


def write_run_file(
    path: Path,
    run: Run,
    examples: Sequence[Example],
    predictions: Sequence[Prediction],
    edition: int | None,
    topics_by_event: Mapping[str, str],
) -> None:
    """The file is compressed if `path` ends in .gz or `edition` is 2021, whose format requires it."""
    if edition is None:
        lines = [orjson.dumps({"id": post_id, "path": answer.path}) for post_id, answer in run.items()]
    else:
        lines = list(_iter_trecis_lines(run, examples, predictions, edition, topics_by_event))
    content = b"".join(line + b"\n" for line in lines)
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" or edition == 2021 else content)


def _iter_trecis_lines(
    run: Run,
    examples: Sequence[Example],
    predictions: Sequence[Prediction],
    edition: int,
    topics_by_event: Mapping[str, str],
) -> Iterator[bytes]:
    """Yield one line per post, by event and descending priority. The topic defaults to the event's name."""
    full_names = {trecis_types.strip_intent(name): name for name in trecis_types.get_edition_types(edition)}
    ranks: Counter[str] = Counter()
    unique_pairs = {pair[0].id: pair for pair in zip(examples, predictions, strict=True)}.values()
    for example, prediction in sorted(
        unique_pairs, key=lambda pair: (pair[0].event, -run[pair[0].id].priority)
    ):
        topic = "_".join((topics_by_event.get(example.event) or example.event or "none").split())
        ranks[topic] += 1
        priority = run[example.id].priority
        types = [full_names[name] for name in trecis_types.map_to_edition(prediction.types, full_names)]
        if edition == 2021:
            scores = [
                prediction.scores.get(trecis_types.find_edition_name(name, prediction.scores) or "", 0)
                for name in full_names
            ]
            record = {
                "topic": topic,
                "runtag": RUN_TAG,
                "tweet_id": example.id,
                "priority": priority,
                "info_type_scores": scores,
                "info_type_labels": [int(name in types) for name in full_names.values()],
            }
            yield orjson.dumps(record)
        else:
            priority_column = list(PRIORITIES)[get_priority_level(priority)] if edition == 2020 else priority
            types_column = [*types, "Other-Unknown"][0] if edition == 2018 else orjson.dumps(types).decode()
            columns = topic, "Q0", example.id, ranks[topic], priority_column, types_column, RUN_TAG
            yield "\t".join(map(str, columns)).encode()
