"""The input and output types of every head."""

from collections.abc import Mapping
from typing import NamedTuple

from torch import Tensor

# The tensors that initialize a head, such as the encoded label descriptions. Their names are keys of the
# head's state dict, so a saved state dict can be passed too.
type LabelTensors = Mapping[str, Tensor]


class HeadOutput(NamedTuple):
    logits: Tensor  # [members, texts, types]; log-probabilities unless the model is multi-label
    priority: Tensor  # [members, texts]; a logit
    attention: Tensor  # [members, texts, types, tokens]
    penalty: Tensor | float = 0.0  # an auxiliary loss
