"""The SQL of the stream state, on both databases. tests/stream/kafka tests its use by workers."""

from tests.support.archives import build_triage
from tocsin.archive.stream_state import Checkpoint, PendingCommit, Position, StreamState

FIRST = Checkpoint("in_put", 0, "topic-id", "in_put[0]/a", Position(9, 2))
SECOND = FIRST._replace(epoch="in_put[0]/b", position=Position(0))


def test_an_evicted_worker_cannot_move_a_checkpoint_back_or_change_its_epoch(archive):
    state = StreamState(archive.database)
    advanced = FIRST._replace(pending_commit=PendingCommit(Position(12), "out", "out-id", 1, 7, 0))
    for checkpoint in (
        FIRST,
        advanced,
        FIRST._replace(position=Position(9, 1)),
        SECOND._replace(position=(99, 0)),
    ):
        state.save_checkpoints([checkpoint])
    assert state.get_checkpoints() == [advanced]


def test_ending_an_epoch_queues_only_the_posts_beyond_its_position_and_only_once(archive):
    state, posts = StreamState(archive.database), [build_triage(id) for id in range(1, 7)]
    positions = [Position(8, 30), Position(9, 1), Position(9, 2), Position(9, 10), Position(10)]
    archive.write_batch(posts, [*map(FIRST.format_origin, positions), "other@not a number"])
    state.save_checkpoints([FIRST])
    expected_keys = {post.key for post in posts[2:5]}
    assert state.find_uncommitted_keys([post.key for post in posts], [FIRST]) == expected_keys
    for _ in range(2):
        state.replace_checkpoints([FIRST], [SECOND])
    assert {message.key for message in archive.get_pending_chunk().messages} == expected_keys
    assert (archive.count_pending(), state.get_checkpoints()) == (3, [SECOND])
