"""Precision, padding and masking."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence


def use_mixed_precision(device: torch.device) -> torch.autocast:
    """Autocast to bfloat16 where the hardware supports it. Emulated bfloat16 is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


def pad_rows(rows: Sequence[Sequence[int]], device: torch.device | None = None) -> tuple[Tensor, Tensor]:
    """Return token ids and their mask, both [texts, tokens]."""
    ids = pad_sequence([torch.tensor(row) for row in rows], batch_first=True)
    mask = torch.arange(ids.shape[1]) < torch.tensor([len(row) for row in rows])[:, None]
    return ids.to(device), mask.to(device)


def reverse_sequences(states: Tensor, mask: Tensor) -> Tensor:
    """Reverse each text of [..., texts, tokens, width], keeping its padding at the end."""
    steps = torch.arange(mask.shape[1], device=mask.device)
    order = torch.where(mask, mask.sum(1, keepdim=True) - 1 - steps, steps)
    return states[..., torch.arange(len(mask), device=mask.device)[:, None], order, :]


def masked_mean(states: Tensor, mask: Tensor | None) -> Tensor:
    if mask is None:
        return states.mean(-2)
    return (states * mask[..., None]).sum(-2) / mask.sum(-1, keepdim=True).clamp(min=1)


def masked_softmax(scores: Tensor, mask: Tensor | None) -> Tensor:
    return (scores if mask is None else scores.masked_fill(~mask, -torch.inf)).softmax(-1)
