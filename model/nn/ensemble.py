"""Layers whose parameters have a leading member dimension, so an ensemble runs in one batched pass."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence

from tocsin.model.nn.tensors import masked_mean, reverse_sequences


def _init_uniform(*shape: int, fan_in: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape).uniform_(-(fan_in**-0.5), fan_in**-0.5))


class Linear(nn.Module):
    def __init__(self, members: int, in_features: int, out_features: int) -> None:
        super().__init__()
        self.weight = _init_uniform(members, in_features, out_features, fan_in=in_features)
        self.bias = _init_uniform(members, 1, out_features, fan_in=in_features)

    def forward(self, x: Tensor) -> Tensor:  # [members, ..., inputs]
        return (x.flatten(1, -2) @ self.weight + self.bias).unflatten(1, x.shape[1:-1])


class Projection(nn.Module):
    """One linear layer for all members, for encoder states that are already contextual."""

    def __init__(self, members: int, width: int, hidden: int) -> None:
        super().__init__()
        self.members = members
        self.linear = nn.Linear(width, members * 2 * hidden)

    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:  # [texts, tokens, width]
        return self.linear(x).unflatten(-1, (self.members, -1)).permute(2, 0, 1, 3)

    def pool_states(self, states: Tensor, mask: Tensor | None) -> Tensor:
        return masked_mean(states, mask)


class BiLSTM(nn.Module):
    def __init__(self, members: int, width: int, hidden: int) -> None:
        super().__init__()
        self.input = _init_uniform(members, 2, width, 4 * hidden, fan_in=width)
        self.recurrent = _init_uniform(members, 2, hidden, 4 * hidden, fan_in=hidden)
        self.bias = nn.Parameter(torch.zeros(members, 2, 1, 4 * hidden))

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:  # [texts, tokens, width]
        both_directions = torch.stack([x, reverse_sequences(x, mask)], 2)
        packed = pack_padded_sequence(
            both_directions, mask.sum(1).cpu(), batch_first=True, enforce_sorted=False
        )
        inputs = packed.data.transpose(0, 1) @ self.input  # [members, 2, all tokens, 4 hidden]
        inputs = inputs + self.bias.to(inputs.dtype)
        h = c = inputs.new_zeros(*inputs.shape[:2], len(x), self.recurrent.shape[2])
        steps = []
        for step in inputs.split(packed.batch_sizes.tolist(), 2):
            active_count = step.shape[2]
            i, f, g, o = (step + h[:, :, :active_count] @ self.recurrent).chunk(4, -1)
            c = f.sigmoid() * c[:, :, :active_count] + i.sigmoid() * g.tanh()
            h = o.sigmoid() * c.tanh()
            steps.append(h)
        return self._unpack_states(torch.cat(steps, 2), packed, mask)

    def _unpack_states(self, states: Tensor, packed: PackedSequence, mask: Tensor) -> Tensor:
        """[members, 2, all tokens, hidden] to [members, texts, tokens, 2 hidden]. Padding repeats a state."""
        rows = torch.arange(len(packed.data), device=mask.device)
        row, _ = pad_packed_sequence(packed._replace(data=rows), batch_first=True, total_length=mask.shape[1])
        backward_row = reverse_sequences(row[..., None], mask)[..., 0]
        forward, backward = states.unbind(1)
        both = [forward.index_select(1, row.flatten()), backward.index_select(1, backward_row.flatten())]
        return torch.cat(both, -1).unflatten(1, mask.shape)

    def pool_states(self, states: Tensor, mask: Tensor | None) -> Tensor:
        """Return the final state of each direction: [members, texts, 2 hidden]."""
        assert mask is not None  # only the ONNX graph runs without a mask, and it has no BiLSTM
        forward, backward = states.chunk(2, -1)
        last = forward[:, torch.arange(len(mask), device=mask.device), mask.sum(1) - 1]
        return torch.cat([last, backward[:, :, 0]], -1)
