"""Derives the int8 ONNX graph from the torch network, by replacing layers with their integer equivalents.

Activation scales are fixed here, from a sample of the training texts. A scale taken from the batch at run
time would make a post's scores depend on the rest of its batch.
"""

import logging
import warnings
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn
from torch.export import Dim
from torch.onnx.ops import symbolic
from transformers import AttentionInterface

from tocsin.model.nn.network import OUTPUT_NAMES, InferenceModule, Network, quantize_rows
from tocsin.model.runtime.base import Rows

CLIPPED_SHARE = 0.01  # of tokens: clipping outliers gives the other values a finer resolution


def export_graph(network: Network, sample: Rows) -> bytes:
    """The graph takes `ids` of one length, so it needs no mask. `network` is modified in place."""
    module = InferenceModule(network)
    for name, (low, high) in _measure_input_ranges(module, sample).items():
        module.set_submodule(name, Int8Linear(module.get_submodule(name), low, high))
    model: Any = network.encoder.model
    model.set_input_embeddings(Int8Embedding(model.get_input_embeddings().weight))
    AttentionInterface.register("fused", _emit_attention_node)
    model.set_attn_implementation("fused")

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.eval(),
            (torch.ones(3, 7, dtype=torch.long),),
            input_names=["ids"],
            output_names=OUTPUT_NAMES[: 5 if network.auxiliary else 3],
            dynamic_shapes=[{0: Dim.DYNAMIC, 1: Dim.DYNAMIC}],
            opset_version=23,  # the first with an attention operator
            verbose=False,
        )
    assert program
    graph = program.model_proto
    for node in graph.graph.node:
        node.ClearField("metadata_props")  # stack traces, with the paths of the machine that trained
    return graph.SerializeToString()


@torch.no_grad()
def _measure_input_ranges(module: InferenceModule, sample: Rows) -> dict[str, tuple[float, float]]:
    """Return each linear layer's input range. Only per-token extremes are stored, to bound the memory."""
    observed: dict[str, list[Tensor]] = defaultdict(list)
    hooks = [
        layer.register_forward_pre_hook(
            lambda _, inputs, name=name: observed[name].append(_get_extremes(inputs[0]))
        )
        for name, layer in module.named_modules()
        if isinstance(layer, nn.Linear)
    ]
    for length in set(map(len, sample)):
        module(torch.tensor([row for row in sample if len(row) == length]))
    for hook in hooks:
        hook.remove()
    ranges = {}
    for name, extremes in observed.items():
        lows, highs = torch.cat(extremes).T
        ranges[name] = (
            min(0, float(lows.quantile(CLIPPED_SHARE))),
            max(0, float(highs.quantile(1 - CLIPPED_SHARE))),
        )
    return ranges


def _get_extremes(x: Tensor) -> Tensor:
    return torch.stack(x.flatten(0, -2).aminmax(dim=1), 1)


class Int8Linear(nn.Module):
    def __init__(self, linear: Any, low: float, high: float) -> None:
        super().__init__()
        weight, weight_scale = quantize_rows(linear.weight.detach())
        self.weight = nn.Buffer(weight.T.contiguous())
        self.weight_scale = nn.Buffer(weight_scale[:, 0])
        self.weight_zero = nn.Buffer(torch.zeros(len(weight), dtype=torch.int8))
        self.bias = linear.bias
        self.scale = nn.Buffer(torch.tensor((high - low) / 255))
        self.zero = nn.Buffer((-low / self.scale).round().to(torch.uint8))

    def forward(self, x: Tensor) -> Tensor:
        quantized = symbolic("QuantizeLinear", (x, self.scale, self.zero), dtype=torch.uint8, shape=x.shape)
        operands = (
            quantized,
            self.weight,
            self.scale,
            self.weight_scale,
            self.zero,
            self.weight_zero,
            self.bias,
        )
        shape = (*x.shape[:-1], self.weight.shape[1])
        return symbolic(
            "com.microsoft::MatMulIntegerToFloat", operands, dtype=x.dtype, shape=shape, version=1
        )


class Int8Embedding(nn.Module):
    def __init__(self, table: Tensor) -> None:
        super().__init__()
        self.table, self.scale = map(nn.Buffer, quantize_rows(table.detach()))

    def forward(self, ids: Tensor) -> Tensor:
        return nn.functional.embedding(ids, self.table).float() * nn.functional.embedding(ids, self.scale)


def _emit_attention_node(_: nn.Module, *heads: Tensor, scaling: float, **__: Any) -> tuple[Tensor, None]:
    query, key, value = (part.transpose(1, 2).flatten(2) for part in heads[:3])  # [texts, tokens, width]
    count = heads[0].shape[1]
    settings: dict[str, Any] = {"q_num_heads": count, "kv_num_heads": count, "scale": scaling}
    return symbolic("Attention", (query, key, value), settings, dtype=query.dtype, shape=query.shape), None
