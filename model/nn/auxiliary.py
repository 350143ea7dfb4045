"""Outputs that share the classifier's forward pass: location tags and a sentence embedding."""

from torch import Tensor, nn
from torch.nn import functional as F

from tocsin.model.nn.tensors import masked_mean


class AuxiliaryHeads(nn.Module):
    def __init__(self, width: int, tag_count: int, embedding_size: int) -> None:
        super().__init__()
        self.tagger = nn.Linear(width, tag_count)
        self.embedder = nn.Linear(width, embedding_size)

    def forward(self, states: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor]:
        """Return tag logits [texts, tokens, tags] and unit vectors [texts, embedding_size]."""
        return self.tagger(states), F.normalize(self.embedder(masked_mean(states, mask)).float(), dim=-1)
