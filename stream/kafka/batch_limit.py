"""The worker's current batch size, which adapts so that a batch that times out is retried in parts."""

SUCCESSES_BEFORE_DOUBLING = 16


class BatchLimit:
    def __init__(self, max_size: int) -> None:
        self.size = self._max_size = max_size
        self.attempted_size = 0  # of the batch that is being committed
        self._success_count = 0

    def record_failure(self) -> None:
        if self.attempted_size > 1:
            self.size = max(1, min(self.size, self.attempted_size) // 2)
        self.attempted_size = self._success_count = 0

    def record_success(self) -> None:
        self.attempted_size = 0
        self._success_count += 1
        if self._success_count % SUCCESSES_BEFORE_DOUBLING == 0:
            self.size = min(self._max_size, self.size * 2)
