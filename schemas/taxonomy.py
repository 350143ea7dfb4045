"""A tree of labels with descriptions."""

import re
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Self

from pydantic import BaseModel, Field, model_validator

FIXED_TOPICS = frozenset({"raw", "actionable", "review", "surges", "dead"})
LabelPath = tuple[str, ...]


@lru_cache(1024)
def slugify(name: str) -> str:
    """Return the topic name of a top-level label."""
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")


class InvalidLabelError(ValueError):
    def __init__(self, index: int, message: str) -> None:
        super().__init__(message)
        self.index = index


class Label(BaseModel, frozen=True):
    path: LabelPath = Field(min_length=1)
    description: str = ""
    actionable: bool = False

    @property
    def name(self) -> str:
        return self.path[-1]

    @property
    def words(self) -> str:
        """The name as model input: `CallToAction` becomes `Call To Action`."""
        return re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", self.name)

    @property
    def text(self) -> str:
        return self.description or self.words


class Taxonomy(BaseModel, frozen=True):
    """Labels, parents first. The roots are intents and the leaves are types."""

    labels: tuple[Label, ...] = Field(min_length=1)

    @classmethod
    def from_paths(cls, leaves: Iterable[LabelPath]) -> Taxonomy:
        """Build the tree of `leaves`, without validation or descriptions. Use it only to score a run."""
        paths = dict.fromkeys(path[:depth] for path in leaves for depth in range(1, len(path) + 1))
        return cls.model_construct(labels=tuple(Label(path=path) for path in paths))

    @cached_property
    def by_path(self) -> dict[LabelPath, Label]:
        return {label.path: label for label in self.labels}

    @cached_property
    def levels(self) -> list[list[Label]]:
        depth = max(map(len, self.by_path))
        return [[label for label in self.labels if len(label.path) == index + 1] for index in range(depth)]

    @cached_property
    def leaves(self) -> list[Label]:
        parents = {path[:-1] for path in self.by_path}
        return [label for label in self.labels if label.path not in parents]

    @cached_property
    def types(self) -> list[str]:
        return [leaf.name for leaf in self.leaves]

    @cached_property
    def paths_by_type(self) -> dict[str, LabelPath]:
        return {leaf.name: leaf.path for leaf in self.leaves}

    @cached_property
    def actionable(self) -> list[str]:
        """The types that are marked actionable, or that have an ancestor that is."""
        marked = [label.path for label in self.labels if label.actionable]
        return [leaf.name for leaf in self.leaves if any(leaf.path[: len(path)] == path for path in marked)]

    @cached_property
    def topics(self) -> list[str]:
        """Every output topic for posts, without its prefix."""
        return [*(slugify(root.name) for root in self.levels[0]), "actionable", "review"]

    @model_validator(mode="after")
    def _validate_tree(self) -> Self:
        paths: set[LabelPath] = {()}
        types: set[str] = set()
        topics = set(FIXED_TOPICS)
        leaves = {leaf.path for leaf in self.leaves}
        for index, label in enumerate(self.labels):
            if label.path in paths:
                raise InvalidLabelError(index, f"{label.name} is listed twice")
            if label.path[:-1] not in paths:
                raise InvalidLabelError(index, f"the parent of {label.name}, {label.path[-2]}, is not listed")
            paths.add(label.path)
            if label.path in leaves:
                if label.name.casefold() in types:
                    raise InvalidLabelError(index, f"two types are called {label.name}; rename one")
                types.add(label.name.casefold())
            if len(label.path) == 1:
                topic = slugify(label.name)
                if not topic or topic in topics:
                    cause = (
                        f"the topic {topic} is already in use"
                        if topic
                        else "a topic needs a Latin letter or a digit"
                    )
                    raise InvalidLabelError(
                        index, f"{label.name} cannot be a top-level label: {cause}; rename it"
                    )
                topics.add(topic)
        return self
