"""Scoring of one batch of parsed records, shared by `classify`, `replay` and `worker`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from uuid import uuid4

from tocsin.model import Classifier
from tocsin.schemas.keys import compute_fingerprint
from tocsin.schemas.records import (
    AccountDeletion,
    DeadLetter,
    Deletion,
    Parsed,
    Post,
    Prediction,
    Scored,
    Triage,
    build_unique_story,
)
from tocsin.schemas.taxonomy import slugify
from tocsin.stream.dead_letters import build_model_dead_letter

_ALPHANUMERIC_PATTERN = re.compile(r"[^\W_]")
_REQUEST_TOPIC = "request"


@dataclass(frozen=True)
class ScoringOptions:
    model: Path | None = None  # a model directory; None selects the bundled model
    device: str = "auto"
    sensitivity: float = 0.0
    explain: bool = False


@dataclass(frozen=True)
class Processor:
    classifier: Classifier
    options: ScoringOptions

    @classmethod
    def load(cls, options: ScoringOptions) -> Self:
        return cls(Classifier.load(options.model, options.device, options.sensitivity), options)

    def process_batch(self, records: Sequence[Parsed]) -> list[Scored]:
        """Score the posts and pass other records through. Return one record per input, in input order."""
        scored = iter(self._score_posts([record for record in records if isinstance(record, Post)]))
        return [next(scored) if isinstance(record, Post) else record for record in records]

    def _score_posts(self, posts: list[Post]) -> list[Triage | DeadLetter]:
        """If the model raises, bisect `posts` and dead-letter only those that cause the error."""
        if not posts:
            return []
        explain = self.options.explain
        try:
            predictions = self.classifier.predict(
                [post.text for post in posts], [post.lang for post in posts], explain
            )
        except Exception as error:
            # If the model also fails on an uncached probe, no post is at fault: the error propagates.
            self.classifier.predict([f"probe {uuid4()}"], explain=explain)
            if len(posts) == 1:
                return [build_model_dead_letter(posts[0], error)]
            middle = len(posts) // 2
            return self._score_posts(posts[:middle]) + self._score_posts(posts[middle:])
        return [
            self._build_triage(post, prediction) for post, prediction in zip(posts, predictions, strict=True)
        ]

    def _build_triage(self, post: Post, prediction: Prediction) -> Triage:
        story = compute_story(post, prediction.clean_text, is_request=self._may_be_request(prediction))
        return Triage(**vars(post) | vars(prediction) | {"story": story})

    def _may_be_request(self, prediction: Prediction) -> bool:
        if prediction.review:  # its scores are unreliable
            return True
        if _REQUEST_TOPIC in self.classifier.taxonomy.topics:
            return _REQUEST_TOPIC in map(slugify, prediction.intents)
        return prediction.actionable


def compute_story(post: Post, clean_text: str, *, is_request: bool) -> str:
    """Posts with equal `clean_text` share a story, unless they may be two different calls for help.

    A repost has the story of its original.
    """
    if post.lon is not None:
        return build_unique_story(post.key)
    if post.story:
        return post.story
    if _ALPHANUMERIC_PATTERN.search(clean_text):
        if not is_request:
            return compute_fingerprint(clean_text)
        if (author := _identify_author(post)) and not (post.place or post.repost_of_has_place):
            return compute_fingerprint(f"{clean_text}\0{post.source}\0{author}")
    return build_unique_story(post.original_key or post.key)


def _identify_author(post: Post) -> str | None:
    """Return a string that identifies the author of the text, which for a repost is the original's."""
    author = post.repost_of_author_id if post.repost_of else post.author_id or post.author
    if author and post.source == "mastodon" and post.url:  # an account id is unique only on one server
        return f"{author} {post.url.rpartition('/')[0]}"
    return author


@dataclass
class RecordCounts:
    """Each record is counted in exactly one field. The field names are keys of `replay --json`."""

    posts: int = 0
    deleted: int = 0
    skipped: int = 0
    rejected: int = 0

    def add_records(self, records: Iterable[Parsed]) -> None:
        for record in records:
            if isinstance(record, Post):
                self.posts += 1
            elif isinstance(record, AccountDeletion) or (
                isinstance(record, Deletion) and not record.reversible
            ):
                self.deleted += 1
            elif isinstance(record, DeadLetter):
                self.rejected += 1
            else:
                self.skipped += 1

    def __str__(self) -> str:
        return ", ".join(f"{name} {count:,}" for name, count in vars(self).items())
