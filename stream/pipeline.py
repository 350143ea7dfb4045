"""The pipeline that `classify`, `replay` and `worker` share: input, processing and output overlap."""

from collections import deque
from collections.abc import Callable, Iterable
from queue import Queue, ShutDown
from threading import Condition, Thread
from time import monotonic
from typing import override

from tocsin.schemas.records import DeadLetter, Post

BATCH_SIZE = 512  # the total weight of a batch
BYTES_PER_WEIGHT = 512
LINGER_SECONDS = 0.02
MAX_BATCHES_IN_FLIGHT = 3  # one each for input, processing and output

type _Weighted[T] = list[tuple[T, int]]


def compute_weight(record: object) -> int:
    """1, plus 1 for each BYTES_PER_WEIGHT of text, so that one limit bounds both records and bytes."""
    content = (
        record.text if isinstance(record, Post) else record.raw if isinstance(record, DeadLetter) else ""
    )
    return 1 + len(content) // BYTES_PER_WEIGHT


class _BatchQueue[T](Queue[_Weighted[T]]):
    """Regroups items: `put` adds a list of them, and `get` removes up to `batch_size` in weight."""

    def __init__(self, batch_size: int, linger_seconds: float) -> None:
        super().__init__()
        self.batch_size, self._linger_seconds = batch_size, linger_seconds
        self._items: deque[tuple[T, int]] = deque()
        self._total_weight = 0

    def get_batch(self) -> tuple[list[T], list[int]]:
        """Wait for one item, then at most `linger_seconds` for a full batch. Raises ShutDown at the end."""
        with self.not_empty:
            self.not_empty.wait_for(lambda: self._items or self.is_shutdown)
            self.not_empty.wait_for(
                lambda: self._total_weight >= self.batch_size or self.is_shutdown, self._linger_seconds
            )
        batch = self.get()
        return [item for item, _ in batch], [weight for _, weight in batch]

    @override
    def _qsize(self) -> int:
        return len(self._items)

    @override
    def _put(self, item: _Weighted[T]) -> None:
        self._items.extend(item)
        self._total_weight += sum(weight for _, weight in item)

    @override
    def _get(self) -> _Weighted[T]:
        batch = [self._items.popleft()]  # an item heavier than `batch_size` is a batch by itself
        batch_weight = batch[0][1]
        while self._items and batch_weight + self._items[0][1] <= self.batch_size:
            batch.append(self._items.popleft())
            batch_weight += batch[-1][1]
        self._total_weight -= batch_weight
        return batch


class Pipeline[Input, Output]:
    """Passes items in order through two stages, `process` and `write`, each on its own thread.

    `process` returns one output per input. Each stage takes all queued items, up to `batch_size` in weight,
    so batches grow with the load. At most MAX_BATCHES_IN_FLIGHT are submitted and not written.

    If a stage raises, `error` is set and no later item is written, so the written items are always a prefix
    of the submitted ones.
    """

    def __init__(
        self,
        process: Callable[[list[Input]], list[Output]],
        write: Callable[[list[Output]], None],
        batch_size: int,
        linger_seconds: float = 0,
        get_weight: Callable[[Input], int] = compute_weight,
    ) -> None:
        self.error: BaseException | None = None
        self._process, self._write, self._get_weight = process, write, get_weight
        self._inputs = _BatchQueue[Input](batch_size, linger_seconds)
        self._outputs = _BatchQueue[Output](batch_size, 0)
        self._in_flight_weight = 0
        self._capacity_changed = Condition()
        self._threads = [
            Thread(target=self._run_stage, args=[stage], daemon=True)
            for stage in (self._process_next_batch, self._write_next_batch)
        ]
        for thread in self._threads:
            thread.start()

    @property
    def is_idle(self) -> bool:
        """Whether every submitted item has been written."""
        return self._in_flight_weight == 0

    def set_batch_size(self, batch_size: int) -> None:
        self._inputs.batch_size = self._outputs.batch_size = batch_size

    def wait_for_capacity(self, weight: int, timeout: float | None = None) -> bool:
        """Return whether items of this total `weight` fit. False after `timeout` seconds, or once closed."""

        def has_capacity() -> bool:
            return self._in_flight_weight + weight <= MAX_BATCHES_IN_FLIGHT * self._inputs.batch_size

        with self._capacity_changed:
            self._capacity_changed.wait_for(lambda: has_capacity() or self._inputs.is_shutdown, timeout)
            return has_capacity() and not self._inputs.is_shutdown

    def submit(self, items: list[Input]) -> bool:
        """Enqueue `items`, blocking while the pipeline is full. Return False, and drop them, once closed."""
        weights = list(map(self._get_weight, items))
        with self._capacity_changed:
            if not self.wait_for_capacity(1):
                return False
            self._inputs.put(list(zip(items, weights, strict=True)))
            self._in_flight_weight += sum(weights)
            return True

    def close(self, error: BaseException | None = None) -> None:
        """Accept no more items, and finish the submitted ones. `error` is a failure of the input."""
        self.error = self.error or error
        self._shut_down_inputs(immediate=False)

    def cancel(self) -> None:
        """Discard the queued items. A call of `process` or `write` that has started runs to completion."""
        self._shut_down_inputs(immediate=True)
        self._outputs.shutdown(immediate=True)

    def join(self, timeout: float | None = None) -> bool:
        """Return whether both stages have exited within `timeout` seconds."""
        start_time = monotonic()
        for thread in self._threads:
            thread.join(None if timeout is None else start_time + timeout - monotonic())
        return not any(thread.is_alive() for thread in self._threads)

    def _shut_down_inputs(self, *, immediate: bool) -> None:
        with self._capacity_changed:
            self._inputs.shutdown(immediate)
            self._capacity_changed.notify_all()

    def _process_next_batch(self) -> None:
        batch, weights = self._inputs.get_batch()
        self._outputs.put(list(zip(self._process(batch), weights, strict=True)))

    def _write_next_batch(self) -> None:
        batch, weights = self._outputs.get_batch()
        self._write(batch)
        with self._capacity_changed:
            self._in_flight_weight -= sum(weights)
            self._capacity_changed.notify_all()

    def _run_stage(self, handle_next_batch: Callable[[], None]) -> None:
        try:
            while True:
                handle_next_batch()
        except ShutDown:
            pass
        except BaseException as error:  # re-raised by the pipeline's owner
            self.error = self.error or error
        finally:
            # Nothing more is processed. If `write` is still running, it first drains its queue.
            self._shut_down_inputs(immediate=True)
            self._outputs.shutdown()


def run_pipeline[Input, Output](
    items: Iterable[Input],
    process: Callable[[list[Input]], list[Output]],
    write: Callable[[list[Output]], None],
    batch_size: int = BATCH_SIZE,
    linger_seconds: float = LINGER_SECONDS,
) -> None:
    """Process and write all `items`. If iterating raises, the earlier items are written first."""
    pipeline = Pipeline(process, write, batch_size, linger_seconds)

    def submit_items() -> None:
        try:
            for item in items:
                if not pipeline.submit([item]):
                    break
        except BaseException as error:
            pipeline.close(error)
        else:
            pipeline.close()

    # A daemon that is never joined: after a stage fails, it may still be blocked on a pipe.
    Thread(target=submit_items, daemon=True).start()
    try:
        pipeline.join()
    finally:
        pipeline.cancel()
    if pipeline.error:
        raise pipeline.error
