"""The runtime interface, and batching of rows by length."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from tocsin.model.datasets.examples import Floats

type Rows = Sequence[Sequence[int]]


class ModelOutput(NamedTuple):
    logits: Floats  # [rows, types]
    priority: Floats  # [rows]
    attention: Sequence[Floats]  # [types, tokens] for each row; empty unless `explain`


class PendingOutput(Protocol):
    def result(self) -> ModelOutput:
        """Block until the output is ready, like `Future.result`."""


class Runtime(Protocol):
    def get_batch_shape(self, length: int) -> tuple[int, int]:
        """Return the maximum row count and the padded length of a batch of rows with `length` tokens."""

    def submit_batch(self, rows: Rows, explain: bool) -> PendingOutput:
        """Start one batch. Thread-safe."""


@dataclass
class PendingBatches:
    """The batches of one `submit_rows` call, with the original index of each row."""

    indexes: Sequence[Sequence[int]]
    outputs: Sequence[PendingOutput]

    def result(self) -> ModelOutput:
        logits, priority, attention = zip(*(output.result() for output in self.outputs), strict=True)
        order = np.argsort(np.concatenate(self.indexes))
        attention_rows = [row for batch in attention for row in batch]
        return ModelOutput(
            np.concatenate(logits)[order],
            np.concatenate(priority)[order],
            [attention_rows[index] for index in order] if attention_rows else [],
        )


def submit_rows(runtime: Runtime, rows: Rows, explain: bool) -> PendingBatches:
    """Start any number of rows, in batches of similar length."""
    batches = list(_iter_batch_indexes(runtime, rows))
    outputs = [runtime.submit_batch([rows[index] for index in batch], explain) for batch in batches]
    return PendingBatches(batches, outputs)


def _iter_batch_indexes(runtime: Runtime, rows: Rows) -> Iterator[list[int]]:
    buckets: dict[tuple[int, int], list[int]] = {}
    for index, row in enumerate(rows):
        buckets.setdefault(runtime.get_batch_shape(len(row)), []).append(index)
    for (size, _), bucket in sorted(buckets.items()):
        yield from (bucket[start : start + size] for start in range(0, len(bucket), size))
