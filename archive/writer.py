"""The write rules: how a batch changes the archive, and what it publishes. Every write is idempotent."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from tocsin.archive import aliases, deletions, edits, rows, scrubs
from tocsin.archive.messages import Message, PartitionCounts
from tocsin.archive.rows import StoredPost
from tocsin.archive.transaction import Transaction
from tocsin.schemas.records import AccountDeletion, Deletion, Scored, Triage

type Batch = Sequence[tuple[Scored, str | None]]  # (record, origin) pairs


@dataclass
class WriteResult:
    # The batch's own posts, at most once per topic and key. All other messages are in the pending queue.
    messages: list[Message] = field(default_factory=list)
    posts: list[Triage] = field(default_factory=list)  # the posts in `messages`
    inserted_count: int = 0
    deleted_count: int = 0
    modified_existing: bool = False  # whether an existing post or dead letter was updated or deleted
    rejected: dict[int, str] = field(default_factory=dict)  # batch index -> database error


def apply_batch(transaction: Transaction, batch: Batch, partition_counts: PartitionCounts) -> WriteResult:
    connection = transaction.connection
    records, incoming = [record for record, _ in batch], _get_incoming_posts(batch)
    replaced = [
        Deletion(key=key, source=stored.post.source, id=key)  # only its key is used
        for stored in incoming
        for key in stored.post.replaces
        if key not in (stored.post.key, stored.post.base_key)
    ]
    deletions.apply_deletions(transaction, [*records, *replaced])
    scrubs.apply_scrubs(transaction, records)
    if any(stored.post.edited_at for stored in incoming):
        edits.propagate_edits(transaction, aliases.apply_aliases(connection, incoming), partition_counts)
    result = WriteResult()
    # The lock is not released between the last check for a deletion and the insert.
    if incoming := deletions.exclude_deleted_posts(transaction, incoming):
        incoming = edits.update_incoming_posts(connection, aliases.apply_aliases(connection, incoming))
        scrubbed = scrubs.scrub_locations(transaction.notice_log, incoming)
        incoming = [scrubbed.get(index, stored) for index, stored in enumerate(incoming)]
        result = _upsert_posts(transaction, incoming, partition_counts)
    result.deleted_count = transaction.deleted_count
    result.modified_existing = transaction.has_modified_existing
    return result


def update_scores(transaction: Transaction, rescored: Sequence[Triage], *, publish: bool) -> int:
    """Copy the scores of `rescored` to the stored posts, and return how many changed.

    A post that was deleted, edited or scrubbed since it was read stays so.
    """
    current = rows.load_posts(transaction.connection, [post.key for post in rescored])
    changed = [
        stored.copy_with(**scores)
        for post in rescored
        if (stored := current.get(post.key))
        and stored.post.text == post.text
        and (scores := rows.get_scores(post)) != rows.get_scores(stored.post)
    ]
    transaction.replace_posts(changed, "rescore" if publish else None)
    return len(changed)


def _get_incoming_posts(batch: Batch) -> list[StoredPost]:
    """Return the posts of `batch`, except those that a later resync in it removes."""
    incoming: list[StoredPost] = []
    for record, origin in batch:
        if isinstance(record, Triage):
            incoming.append(StoredPost(record, origin))
        elif isinstance(record, AccountDeletion) and record.resync:
            incoming = [stored for stored in incoming if not deletions.is_before_resync(stored.post, record)]
    return incoming


def _upsert_posts(
    transaction: Transaction, incoming: list[StoredPost], partition_counts: PartitionCounts
) -> WriteResult:
    existing = rows.load_posts(transaction.connection, {stored.post.key for stored in incoming})
    accepted: dict[str, StoredPost] = {}
    for stored in incoming:
        key = stored.post.key
        if resolved := _resolve_version_conflict(accepted.get(key) or existing.get(key), stored):
            accepted[key] = resolved
    result = WriteResult()
    new_posts, changed_posts, unsent_edits = [], [], []
    for key, stored in accepted.items():
        current = existing.get(key)
        if current and current.origin and not stored.origin:  # a replay's edit of a published post
            stored.origin = current.origin
            unsent_edits.append(stored)
        elif not current:
            new_posts.append(stored)
        elif stored is not current:
            changed_posts.append(stored)
        if stored.origin and stored is not current:
            stored.add_published_topics(partition_counts)
        result.posts.append(stored.post)
        result.messages += map(stored.build_message, sorted(stored.published_topics or stored.topics))
    rows.insert_posts(transaction.connection, new_posts)
    transaction.replace_posts(changed_posts, None)
    transaction.replace_posts(unsent_edits, "edit")
    result.inserted_count = len(new_posts)
    return result


def _resolve_version_conflict(current: StoredPost | None, incoming: StoredPost) -> StoredPost | None:
    """Return the post to store and publish, or None if `incoming` is a duplicate or an older version."""
    if current is None:
        return incoming
    if incoming.version > current.version:
        return replace(current, post=incoming.post, origin=incoming.origin, revision=current.revision + 1)
    if incoming.origin is None or current.origin not in (None, incoming.origin):
        return None  # another message publishes it
    if current.origin:
        return current  # retried after a crash
    return replace(current, origin=incoming.origin)  # claimed from a replay
