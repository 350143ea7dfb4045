"""The commit protocol. The order of its steps is the delivery guarantee; docs/guarantee.md numbers them."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kafka import ConsumerGroupMetadata, TopicPartition

from tocsin.archive import Archive, PendingChunk, WriteResult
from tocsin.archive.stream_state import PendingCommit, Position, StreamState
from tocsin.schemas.records import AccountDeletion, DeadLetter, Deletion, Scored, Triage
from tocsin.stream.dead_letters import build_oversize_dead_letter, replace_rejected_records
from tocsin.stream.kafka.admin import TopicInfo
from tocsin.stream.kafka.batch_limit import BatchLimit
from tocsin.stream.kafka.checkpoints import Checkpoints, build_group_offset
from tocsin.stream.kafka.envelopes import Envelope, Tick, compute_item_weight
from tocsin.stream.kafka.producer import Producer
from tocsin.stream.kafka.publisher import Publisher
from tocsin.stream.pipeline import BYTES_PER_WEIGHT
from tocsin.stream.service import metrics
from tocsin.stream.service.health import Health
from tocsin.stream.service.logging import logger

_RECORD_BYTES_PER_WEIGHT = 8 * BYTES_PER_WEIGHT  # a record has its text twice, and its scores


@dataclass
class Committer:
    """Commits the batches of one group generation. It must not be used again after an error."""

    archive: Archive
    producer: Producer
    publisher: Publisher
    topics: Mapping[str, TopicInfo]
    checkpoints: Checkpoints  # what is committed, for each assigned partition
    queue_partition: TopicPartition  # its owner sends the archive's queued messages
    # Read before polling. At commit time an evicted worker would report generation -1, which the broker
    # accepts from any client.
    group_metadata: ConsumerGroupMetadata
    batch_limit: BatchLimit
    health: Health
    _saved_checkpoints: Checkpoints = field(default_factory=dict)

    def commit_batch(self, batch: list[Envelope[Scored] | Tick]) -> None:
        """Run steps 4 to 8 for a batch that was read committed, polled under `group_metadata`, and scored."""
        envelopes = [item for item in batch if isinstance(item, Envelope)]
        positions: dict[TopicPartition, Position] = {}
        for item in batch:
            positions |= item.positions if isinstance(item, Tick) else {item.partition: item.next_position}
        self.batch_limit.attempted_size = sum(map(compute_item_weight, envelopes))

        # 4. The archive stores each post's source record. Only that record publishes the post.
        result, dead_letters, messages = WriteResult(), [], []
        if envelopes:
            with self.health.measure_step("archive"):
                result = self.archive.write_batch(
                    [envelope.record for envelope in envelopes],
                    [envelope.origin for envelope in envelopes],
                    partition_counts=self.producer.partition_counts,
                )
                dead_letters = self._collect_dead_letters(envelopes, result)
                messages = [
                    message
                    for message in result.messages
                    # The publisher sends an oversize later revision as a tombstone.
                    if message.revision > 1 or not self.publisher.is_oversize(message)
                ]
                messages += self.archive.track_dead_letters(
                    dead_letters, self.producer.serialize_dead_letter, self.producer.partition_counts["dead"]
                )
        with self.health.track_step("archive"):
            if chunk := self._get_queued_chunk():
                messages += chunk.messages
                # Offsets in the transaction make the broker reject an evicted worker's commit.
                positions.setdefault(self.queue_partition, self.checkpoints[self.queue_partition].position)
            if not positions:
                self.save_checkpoints()
                self.health.clear_backlog("failure")
                return

        # 5 and 6. One transaction contains the posts, the dead letters, the queued messages and the offsets.
        with self.health.measure_step("publish"):
            self.producer.begin_transaction()
            self.publisher.publish_messages(messages)

        with self.health.measure_step("commit"):
            # 7. After a crash, one sent message shows whether this transaction committed.
            if sent := self.producer.last_sent:
                output = sent.topic, self.topics[sent.topic].id, sent.partition, sent.offset
                self.save_checkpoints(
                    {
                        key: PendingCommit(
                            position, *output, chunk.last_seq if key == self.queue_partition else 0
                        )
                        for key, position in positions.items()
                    }
                )
            # 8. The broker accepts the offsets only from a member of the current generation.
            offsets = {key: build_group_offset(self.checkpoints[key], positions[key]) for key in positions}
            self.producer.commit_transaction(offsets, self.group_metadata)
            has_advanced = any(self.checkpoints[key].position != positions[key] for key in positions)
            for partition, position in positions.items():
                self.checkpoints[partition] = self.checkpoints[partition]._replace(position=position)
            _report_commit(envelopes, result.posts, dead_letters)
            if chunk:
                self.archive.acknowledge_chunk(chunk)
        if has_advanced or chunk:
            self.health.report_progress()
            self.batch_limit.record_success()

    def save_checkpoints(self, commits: Mapping[TopicPartition, PendingCommit] | None = None) -> None:
        """Copy the committed positions to the archive, with the `commits` of the open transaction."""
        checkpoints = {
            partition: checkpoint._replace(pending_commit=(commits or {}).get(partition))
            for partition, checkpoint in self.checkpoints.items()
        }
        if changed := {*checkpoints.values()} - {*self._saved_checkpoints.values()}:
            StreamState(self.archive.database).save_checkpoints(changed)
            self._saved_checkpoints = checkpoints

    def _get_queued_chunk(self) -> PendingChunk:
        if self.queue_partition not in self.checkpoints:
            return PendingChunk()
        size = self.batch_limit.size
        chunk = self.archive.get_pending_chunk(size, size * _RECORD_BYTES_PER_WEIGHT)
        self.batch_limit.attempted_size += len(chunk.messages)
        return chunk

    def _collect_dead_letters(
        self, envelopes: list[Envelope[Scored]], result: WriteResult
    ) -> list[DeadLetter]:
        """One for each record that failed parsing, scoring or archiving, or exceeds a topic's size limit."""
        oversize_by_key = {
            message.key: message
            for message in result.messages
            if message.value and self.publisher.is_oversize(message)
        }
        records = replace_rejected_records([envelope.record for envelope in envelopes], result.rejected)
        letters = []
        for record, envelope in zip(records, envelopes, strict=True):
            if isinstance(record, Triage) and (message := oversize_by_key.pop(record.key, None)):
                record = build_oversize_dead_letter(message.key, message.value or b"", message.topic, "")
            if isinstance(record, DeadLetter):
                letters.append(record.model_copy(update={"position": envelope.position}))
        return letters


def _report_commit(
    envelopes: Sequence[Envelope[Scored]],
    published_posts: Sequence[Triage],
    dead_letters: Sequence[DeadLetter],
) -> None:
    """Update the metrics, and log the dead letters."""
    now = time.time()
    timestamps_ms = [envelope.timestamp_ms for envelope in envelopes if envelope.timestamp_ms is not None]
    if envelopes:
        metrics.BATCH_SIZE.observe(len(envelopes))
    metrics.DELETIONS.inc(
        sum(isinstance(envelope.record, Deletion | AccountDeletion) for envelope in envelopes)
    )
    for timestamp_ms in timestamps_ms:
        metrics.LATENCY_SECONDS.observe(max(0, now - timestamp_ms / 1000))
    for intent, count in Counter(post.intent for post in published_posts).items():
        metrics.POSTS.labels(intent).inc(count)
    for letter in dead_letters:
        metrics.DEAD_LETTERS.labels(letter.reason).inc()
    if dead_letters:
        first = dead_letters[0]
        logger.warning("dead letters", count=len(dead_letters), reason=first.reason, position=first.position)
