"""Labelled examples, and their array form over one taxonomy."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import isfinite
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tocsin.schemas.keys import compute_fingerprint
from tocsin.schemas.taxonomy import Taxonomy

type Floats = NDArray[np.float32]
PRIORITIES = {"Low": 0.25, "Medium": 0.5, "High": 0.75, "Critical": 1.0}
_MIN_GLOBAL_ID_LENGTH = 15


def parse_priority(text: str) -> float:
    """Parse a level name in any case, or a finite number with a decimal point or comma."""
    with suppress(ValueError):
        priority = PRIORITIES.get(text.capitalize()) or float(text.replace(",", "."))
        if isfinite(priority):
            return priority
    raise ValueError(f"invalid priority {text[:40]!r}; use {', '.join(PRIORITIES)} or a number from 0 to 1")


def get_priority_level(priority: ArrayLike) -> NDArray[np.intp]:
    """Return 0 for Low to 3 for Critical. As in TREC-IS, a level's value is its inclusive upper bound."""
    return np.searchsorted([0.25, 0.5, 0.75], priority)


@dataclass(frozen=True)
class Example:
    id: str
    text: str
    labels: tuple[str, ...]
    position: str = ""  # file and line, for error messages
    priority: float | None = None
    event: str = ""
    weight: int = 1
    keywords: tuple[str, ...] = ()

    @property
    def has_global_id(self) -> bool:
        """Whether `id` is long enough to be a platform's id. A shorter one may be a row number."""
        return len(self.id) >= _MIN_GLOBAL_ID_LENGTH

    @property
    def fingerprint(self) -> int:
        """The hash that identifies this example in a model directory."""
        return int(compute_fingerprint(self.id if self.has_global_id else self.text), 16)


@dataclass(frozen=True)
class Dataset:
    """Training data. A target may be a soft label, and NaN marks a missing one."""

    examples: list[Example]
    targets: Floats  # [examples, types]
    priority: Floats  # [examples]

    @classmethod
    def from_examples(cls, examples: Sequence[Example], taxonomy: Taxonomy) -> Self:
        targets = encode_multi_hot((example.labels for example in examples), taxonomy.types)
        priority = np.array([example.priority for example in examples], np.float32)
        return cls(list(examples), targets, priority)

    def __len__(self) -> int:
        return len(self.examples)

    def __getitem__(self, mask: NDArray[np.bool_]) -> Self:
        examples = [example for example, selected in zip(self.examples, mask, strict=True) if selected]
        return type(self)(examples, self.targets[mask], self.priority[mask])

    def __add__(self, other: Self) -> Self:
        targets = np.vstack([self.targets, other.targets])
        priority = np.hstack([self.priority, other.priority])
        return type(self)(self.examples + other.examples, targets, priority)

    @property
    def texts(self) -> list[str]:
        return [example.text for example in self.examples]

    @property
    def events(self) -> NDArray[np.str_]:
        return np.array([example.event for example in self.examples])

    def assign_folds(self, count: int, seed: int) -> NDArray[np.int64]:
        """Return each example's fold index, stratified by class."""
        order = np.random.default_rng(seed).permutation(len(self))
        order = order[np.nan_to_num(self.targets[order]).argmax(1).argsort(kind="stable")]
        return order.argsort() % count

    def assign_event_folds(self, count: int) -> NDArray[np.int64]:
        """Return each example's fold index, assigning whole events round-robin in descending size."""
        _, event_indices, event_sizes = np.unique(self.events, return_inverse=True, return_counts=True)
        return ((-event_sizes).argsort(kind="stable").argsort() % count)[event_indices]


def encode_multi_hot(label_sets: Iterable[Sequence[str]], types: Sequence[str]) -> Floats:
    rows = [[name in labels for name in types] for labels in label_sets]
    return np.array(rows, np.float32).reshape(-1, len(types))
