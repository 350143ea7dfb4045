"""Scoring of archived posts again."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile
from threading import Event

from tocsin.archive import Archive
from tocsin.schemas.records import Post, Scored, Triage, build_unique_story
from tocsin.stream.pipeline import run_pipeline
from tocsin.stream.processor import Processor


@dataclass
class RescoreCounts:
    scored: int = 0
    changed: int = 0
    failed: int = 0  # the model raised; these posts keep their scores

    def __str__(self) -> str:
        return f"{self.scored:,}. Changed: {self.changed:,}" + f". Failed: {self.failed:,}" * bool(
            self.failed
        )


def rescore_archive(
    archive: Archive,
    processor: Processor,
    stop_event: Event,
    report_progress: Callable[[RescoreCounts], None],
    *,
    publish: bool,
) -> RescoreCounts:
    """Score every post that is archived at the start. Other writers can continue meanwhile."""
    counts = RescoreCounts()

    def write_batch(batch: list[Scored]) -> None:
        rescored = [record for record in batch if isinstance(record, Triage)]
        counts.changed += archive.update_scores(rescored, publish=publish)
        counts.scored += len(rescored)
        counts.failed += len(batch) - len(rescored)
        report_progress(counts)

    posts = takewhile(lambda _: not stop_event.is_set(), map(_remove_scores, archive.iter_posts()))
    run_pipeline(posts, processor.process_batch, write_batch)
    return counts


def _remove_scores(post: Triage) -> Post:
    """Keep a unique story: it may stem from a scrubbed location, or from that of a repost's original."""
    is_unique = post.story == build_unique_story(post.original_key or post.key)
    fields = {name: getattr(post, name) for name in Post.model_fields}
    return Post(**fields | {"story": post.story if is_unique else None})
