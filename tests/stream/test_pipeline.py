"""Ordering, batching, backpressure and failure handling. Events force each interleaving."""

import itertools
import threading
from threading import Event

import pytest

from tocsin.schemas.records import DeadLetter, Post
from tocsin.stream.pipeline import BYTES_PER_WEIGHT, Pipeline, run_pipeline

TIMEOUT_SECONDS = 60
NEVER_SECONDS = 3600  # a linger time that cannot expire during a test


class BlockingStage:
    """Records its batches, and blocks until `release_event` is set."""

    def __init__(self):
        self.batches, self.entered_event, self.release_event = [], Event(), Event()

    def __call__(self, batch):
        self.batches.append(batch)
        self.entered_event.set()
        assert self.release_event.wait(TIMEOUT_SECONDS)
        return batch

    def wait_until_entered(self):
        assert self.entered_event.wait(TIMEOUT_SECONDS)


def finish_pipeline(pipeline):
    pipeline.close()
    assert pipeline.join(TIMEOUT_SECONDS)
    assert pipeline.error is None


def test_items_are_written_in_order_in_batches_of_at_most_batch_size():
    batches = []
    run_pipeline(range(1000), lambda batch: [-item for item in batch], batches.append, 3, NEVER_SECONDS)
    assert batches == [list(batch) for batch in itertools.batched(range(0, -1000, -1), 3, strict=False)]


def test_long_records_make_smaller_batches_and_use_more_capacity():
    post = Post(key="x:1", source="x", id="1", text="a" * 4 * BYTES_PER_WEIGHT)
    letter = DeadLetter(reason="bad_json", detail="", position="", raw=b"a" * 20 * BYTES_PER_WEIGHT)
    write = BlockingStage()
    pipeline = Pipeline(list, write, 10)
    pipeline.submit([post, post, post, letter])
    assert not pipeline.wait_for_capacity(1, timeout=0)
    write.release_event.set()
    finish_pipeline(pipeline)
    assert write.batches == [[post, post], [post], [letter]]


def test_a_partial_batch_is_written_after_the_linger_time_while_the_input_blocks():
    batches, written_event = [], Event()

    def iter_items():
        yield 1
        assert written_event.wait(TIMEOUT_SECONDS)
        yield 2

    def write_batch(batch):
        batches.append(batch)
        written_event.set()

    run_pipeline(iter_items(), list, write_batch, 100, 0.01)
    assert batches == [[1], [2]]


def test_a_stage_merges_the_items_that_were_queued_while_it_ran():
    process, written = BlockingStage(), []
    pipeline = Pipeline(process, written.extend, 4)
    pipeline.submit([0])
    process.wait_until_entered()
    for items in [1], [2, 3], [4, 5]:
        pipeline.submit(items)
    process.release_event.set()
    finish_pipeline(pipeline)
    assert process.batches == [[0], [1, 2, 3, 4], [5]]
    assert written == [0, 1, 2, 3, 4, 5]


def test_the_next_batch_is_processed_while_the_previous_one_is_written():
    barrier = threading.Barrier(2, timeout=TIMEOUT_SECONDS)  # raises unless both stages wait concurrently

    def process_batch(batch):
        if batch == [2]:
            barrier.wait()
        return batch

    def write_batch(batch):
        if batch == [1]:
            barrier.wait()

    run_pipeline([1, 2], process_batch, write_batch, 1)


def test_capacity_is_three_batches_and_is_freed_only_by_writing():
    write = BlockingStage()
    pipeline = Pipeline(list, write, 2)
    for items in [1, 2], [3, 4], [5, 6]:
        assert pipeline.wait_for_capacity(2, timeout=0)
        pipeline.submit(items)
    write.wait_until_entered()
    assert not pipeline.wait_for_capacity(1, timeout=0)
    assert not pipeline.is_idle
    write.release_event.set()
    assert pipeline.wait_for_capacity(6, TIMEOUT_SECONDS)
    assert pipeline.is_idle
    finish_pipeline(pipeline)


def test_a_write_error_stops_the_reading_of_an_endless_input():
    items, initial_threads = itertools.count(), set(threading.enumerate())

    def fail_write(_batch):
        raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        run_pipeline(items, list, fail_write, 10, NEVER_SECONDS)
    for thread in set(threading.enumerate()) - initial_threads:
        thread.join(TIMEOUT_SECONDS)
    assert set(threading.enumerate()) <= initial_threads
    assert next(items) <= 31  # three batches, and the item whose submission failed


def test_items_read_before_an_input_error_are_written():
    written = []
    with pytest.raises(ZeroDivisionError):
        run_pipeline((6 // divisor for divisor in (1, 2, 3, 0)), list, written.extend, 2, NEVER_SECONDS)
    assert written == [6, 3, 2]


def test_after_a_processing_error_only_the_earlier_batches_are_written():
    written = []
    with pytest.raises(ZeroDivisionError):
        run_pipeline([1, 2, 0, 3], lambda batch: [6 // batch[0]], written.extend, 1)
    assert written == [6, 3]


def test_after_a_write_error_no_later_batch_is_written():
    written = []
    with pytest.raises(ZeroDivisionError):
        run_pipeline([1, 2, 0, 3], list, lambda batch: written.append(6 // batch[0]), 1)
    assert written == [6, 3]


@pytest.mark.parametrize("blocked_stage", ["process", "write"])
def test_cancel_discards_queued_items_and_join_waits_for_the_running_stage(blocked_stage):
    stage = BlockingStage()
    pipeline = Pipeline(**{"process": list, "write": list, blocked_stage: stage}, batch_size=1)
    pipeline.submit([1, 2, 3])
    stage.wait_until_entered()
    pipeline.cancel()
    assert not pipeline.submit([4])
    assert not pipeline.join(0)
    stage.release_event.set()
    finish_pipeline(pipeline)
    assert stage.batches == [[1]]
