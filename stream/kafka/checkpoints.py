"""Where each input partition resumes: the group's offsets, reconciled with the archive's copy of them."""

import uuid
from collections.abc import Collection, Mapping

from kafka import OffsetAndMetadata, TopicPartition
from kafka.errors import CommitFailedError, UnknownTopicOrPartitionError

from tocsin.archive import Archive, PendingChunk
from tocsin.archive.stream_state import Checkpoint, PendingCommit, Position, StreamState
from tocsin.stream.kafka.admin import AdminClient, Offsets, TopicInfo, format_partition
from tocsin.stream.kafka.reader import read_next_message
from tocsin.stream.service import metrics
from tocsin.stream.service.logging import logger

type Checkpoints = dict[TopicPartition, Checkpoint]


def build_group_offset(checkpoint: Checkpoint, position: Position) -> OffsetAndMetadata:
    """The broker accepts a commit for a re-created topic, so the metadata names the topic id."""
    return OffsetAndMetadata(position.offset, f"{checkpoint.topic_id}/{position.record_index}")


def restore_checkpoints(
    archive: Archive,
    admin: AdminClient,
    topics: Mapping[str, TopicInfo],
    group_offsets: Mapping[TopicPartition, OffsetAndMetadata | None],
    initial_offsets: Offsets,
) -> Checkpoints:
    """Return the checkpoint to resume from for each assigned partition: the keys of `group_offsets`.

    `initial_offsets` apply to partitions that neither the group nor the archive knows.
    """
    state = StreamState(archive.database)
    stored = {TopicPartition(row.topic, row.partition_index): row for row in state.get_checkpoints()}
    for partition in stored.keys() & group_offsets.keys():
        commit = stored[partition].pending_commit
        if commit and commit.last_queue_seq and _has_committed(admin, commit):
            archive.acknowledge_chunk(PendingChunk(last_seq=commit.last_queue_seq))
    start_offsets, end_offsets = admin.get_start_offsets(group_offsets), admin.get_end_offsets(group_offsets)
    checkpoints, started, released = {}, [], []
    ended = [
        _apply_commits(admin, old, None) for old in _find_removed_partitions(stored, topics, group_offsets)
    ]
    for partition, group_offset in group_offsets.items():
        name, topic_id = format_partition(*partition), topics[partition.topic].id
        old = _apply_commits(admin, stored[partition], group_offset) if partition in stored else None
        # Set by an operator, or by a release that kept no checkpoints.
        external = Position(group_offset.offset) if group_offset and not group_offset.metadata else None
        if old is None:
            initial = Position(initial_offsets.get(partition, start_offsets[partition]))
            position = _parse_group_offset(group_offset, topic_id) or external or initial
            if external:  # that release's origins have the partition's name in place of an epoch
                released.append((name, external))
        elif old.topic_id != topic_id:
            logger.warning("the input topic was re-created: reading it from the start", partition=name)
            position = Position(start_offsets[partition])
        else:
            position = external or old.position
        position = _clamp_position(position, start_offsets[partition], end_offsets[partition], name)
        if old and (old.topic_id, old.position) == (topic_id, position):
            checkpoints[partition] = old
        else:
            epoch = f"{name}/{uuid.uuid4().hex[:8]}"
            checkpoints[partition] = Checkpoint(
                partition.topic, partition.partition, topic_id, epoch, position
            )
            started.append(checkpoints[partition])
            ended += [old] if old else []
    if released:
        state.release_origins(released)
    if started or ended:
        state.replace_checkpoints(ended, started)
        if not {*started} <= {*state.get_checkpoints()}:
            raise CommitFailedError("Another worker has started reading an assigned partition")
    return checkpoints


def get_committed_checkpoints(state: StreamState, admin: AdminClient, group: str) -> list[Checkpoint]:
    """Return the stored checkpoints, each advanced to its last committed position."""
    stored, group_offsets = state.get_checkpoints(), admin.list_group_commits(group)
    return [
        _apply_commits(admin, row, group_offsets.get(TopicPartition(row.topic, row.partition_index)))
        for row in stored
    ]


def _find_removed_partitions(
    stored: Checkpoints, topics: Mapping[str, TopicInfo], assignment: Collection[TopicPartition]
) -> list[Checkpoint]:
    """A re-created topic may have fewer partitions. The owner of its first partition ends their epochs."""
    return [
        checkpoint
        for (topic, index), checkpoint in stored.items()
        if TopicPartition(topic, 0) in assignment and index >= topics[topic].partition_count
    ]


def _parse_group_offset(group_offset: OffsetAndMetadata | None, topic_id: str) -> Position | None:
    """Return the position if a worker committed it for the topic with `topic_id`."""
    if group_offset and (group_offset.metadata or "").startswith(f"{topic_id}/"):
        return Position(group_offset.offset, int(group_offset.metadata.rpartition("/")[2]))
    return None


def _apply_commits(
    admin: AdminClient, stored: Checkpoint, group_offset: OffsetAndMetadata | None
) -> Checkpoint:
    """Advance `stored` to the last committed position. The archive learns of a commit only afterwards."""
    position = _parse_group_offset(group_offset, stored.topic_id)
    if position is None or position < stored.position:
        pending = stored.pending_commit
        position = pending.position if pending and _has_committed(admin, pending) else stored.position
    return stored._replace(position=position, pending_commit=None)


def _has_committed(admin: AdminClient, commit: PendingCommit) -> bool:
    """False also if the output message no longer exists: a repeat is safer than a loss."""
    try:
        if admin.describe_topics([commit.output_topic])[commit.output_topic].id != commit.output_topic_id:
            return False
    except UnknownTopicOrPartitionError:
        return False
    partition, offset = TopicPartition(commit.output_topic, commit.output_partition), commit.output_offset
    if offset >= admin.get_end_offsets([partition])[partition]:
        return False
    message = read_next_message(admin.connection, partition, offset, offset + 1)
    return message is not None and message.offset == offset


def _clamp_position(position: Position, start_offset: int, end_offset: int, name: str) -> Position:
    if position.offset < start_offset:
        logger.error(
            "retention removed messages unread", partition=name, offsets=start_offset - position.offset
        )
        metrics.LOST_OFFSETS.inc(start_offset - position.offset)
    elif position.offset > end_offset:
        logger.error(
            "the partition ends before the committed offset: reading it from the start", partition=name
        )
    else:
        return position
    return Position(start_offset)
