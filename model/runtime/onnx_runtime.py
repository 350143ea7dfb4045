"""The CPU runtime: the int8 graph on ONNX Runtime, without torch or padding."""

import os
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
from loky import cpu_count

from tocsin.model.runtime.base import ModelOutput, Rows

BATCH_TOKENS = 256  # keeps the activations in one core's cache


class OnnxRuntime:
    """Runs one batch per core, which is faster than splitting small matrix products across cores."""

    def __init__(self, graph: bytes) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # has no effect after the import
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # it would cache an allocation plan for every batch shape
        self.session = onnxruntime.InferenceSession(
            graph,
            options,
            ["CPUExecutionProvider"],
            disabled_optimizers={"SkipLayerNormFusion"},  # the fused kernel is several times slower
        )
        self._executor = ThreadPoolExecutor(cpu_count(), "score")  # cpu_count respects cgroup limits

    def get_batch_shape(self, length: int) -> tuple[int, int]:
        return max(1, BATCH_TOKENS // length), length

    def submit_batch(self, rows: Rows, explain: bool) -> Future[ModelOutput]:
        return self._executor.submit(self._run_batch, np.array(rows, np.int64), explain)

    def _run_batch(self, ids: np.ndarray, explain: bool) -> ModelOutput:
        logits, priority, attention = self.session.run(["logits", "priority", "attention"], {"ids": ids})
        return ModelOutput(logits, priority, list(attention) if explain else [])
