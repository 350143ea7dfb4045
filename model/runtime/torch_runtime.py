"""The torch runtime: any model, on CPU or GPU."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from threading import Lock

import torch
from torch import Tensor

from tocsin.model.nn.network import InferenceModule, Network
from tocsin.model.runtime.base import ModelOutput, PendingBatches, PendingOutput, Rows

BATCH_TOKENS = {"cpu": 1024, "cuda": 32768}
LENGTH_STEP = {"cpu": 2, "cuda": 16}


class TorchRuntime:
    def __init__(self, network: Network, device: torch.device) -> None:
        self.device, self.on_gpu = device, device.type == "cuda"
        self.batch_tokens = BATCH_TOKENS[device.type]
        if self.on_gpu and network.recipe.embedding != "words":
            network = deepcopy(network)  # the caller may go on to train or save its weights
            network.encoder.half()  # the head stays in float32: unnormalized attention can overflow
        self.module = InferenceModule(network.to(device))
        self.graphs = CudaGraphs(self.module) if self.on_gpu and network.recipe.has_graph else None
        self._launch_lock = Lock()  # CUDA graphs reuse their input and output buffers

    def get_batch_shape(self, length: int) -> tuple[int, int]:
        padded_length = length + -length % LENGTH_STEP[self.device.type]
        return max(1, self.batch_tokens // padded_length), padded_length

    def submit_batch(self, rows: Rows, explain: bool) -> PendingOutput:
        try:
            with self._launch_lock:
                return self._launch_batch(rows, explain)
        except torch.OutOfMemoryError:
            if len(rows) == 1:
                raise
        # Retry outside the handler, whose traceback keeps the failed attempt's tensors alive.
        half = len(rows) // 2
        self.batch_tokens = min(self.batch_tokens, half * max(map(len, rows)))
        halves = [self.submit_batch(rows[:half], explain), self.submit_batch(rows[half:], explain)]
        return PendingBatches([range(len(rows))], halves)

    @torch.inference_mode()
    def _launch_batch(self, rows: Rows, explain: bool) -> PendingOutput:
        # A CUDA graph has one shape, so the row count is rounded up to a power of two.
        row_count = 1 << (len(rows) - 1).bit_length() if self.graphs else len(rows)
        _, padded_length = self.get_batch_shape(max(map(len, rows)))
        ids = torch.zeros(row_count, padded_length, dtype=torch.long, pin_memory=self.on_gpu)
        lengths = torch.ones(row_count, dtype=torch.long, pin_memory=self.on_gpu)
        lengths.numpy()[: len(rows)] = [len(row) for row in rows]
        for padded_row, row in zip(ids.numpy(), rows, strict=False):
            padded_row[: len(row)] = row
        ids, lengths = ids.to(self.device, non_blocking=True), lengths.to(self.device, non_blocking=True)
        mask = torch.arange(padded_length, device=self.device) < lengths[:, None]
        outputs = (self.graphs or self.module)(ids, mask)[: 3 if explain else 2]
        copies = [output[: len(rows)].float().to("cpu", non_blocking=True) for output in outputs]
        return _PendingCopy(copies, torch.cuda.current_stream().record_event() if self.on_gpu else None)


@dataclass
class _PendingCopy:
    """Outputs in host memory, which are valid once `event` has completed."""

    tensors: list[Tensor]
    event: torch.cuda.Event | torch.Event | None

    def result(self) -> ModelOutput:
        if self.event:
            self.event.synchronize()
        logits, priority, *attention = (tensor.numpy() for tensor in self.tensors)
        return ModelOutput(logits, priority, list(attention[0]) if attention else [])


class CudaGraphs:
    """Captures the module's kernels once for each input shape, and replays them with one launch."""

    def __init__(self, module: InferenceModule) -> None:
        self.module = module
        self.pool = torch.cuda.graph_pool_handle()
        self.captured: dict[torch.Size, tuple[torch.cuda.CUDAGraph, Tensor, Tensor, Sequence[Tensor]]] = {}

    def __call__(self, ids: Tensor, mask: Tensor) -> Sequence[Tensor]:
        if ids.shape not in self.captured:
            self.module(ids, mask)  # cuBLAS and cuDNN initialize on first use, which cannot be captured
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, self.pool, capture_error_mode="thread_local"):
                outputs = self.module(ids, mask)
            self.captured[ids.shape] = graph, ids, mask, outputs
        graph, graph_ids, graph_mask, outputs = self.captured[ids.shape]
        graph_ids.copy_(ids)
        graph_mask.copy_(mask)
        graph.replay()
        return outputs
