"""New token sequences from existing ones: spliced posts, and words replaced by their translations."""

import torch
from torch import Tensor

from tocsin.model.training.bundle.embeddings import TokenVectors
from tocsin.model.training.bundle.vocabulary import END_ID, PADDING_ID

SUBSTITUTED_SHARE = 0.45  # of the rows
MAX_SUBSTITUTION_RATE = 0.8
NEARBY_SHARE = 0.75  # of the pairs are close in the corpus, so they mostly share an event and a language
MAX_PAIR_DISTANCE = 300
WHOLE_POST_SHARE = 0.3


def splice_posts(ids: Tensor, weights: Tensor, count: int, vectors: TokenVectors) -> Tensor:
    """Return `count` rows, each a prefix of one row of `ids` and a suffix of another, drawn by `weights`."""
    device, width = ids.device, ids.shape[1]
    rows = weights.multinomial(count, replacement=True).sort().values
    distances = torch.randint(-MAX_PAIR_DISTANCE, MAX_PAIR_DISTANCE, (count,), device=device)
    partners = torch.where(
        torch.rand(count, device=device) < NEARBY_SHARE,
        (torch.arange(count, device=device) + distances) % count,
        torch.randperm(count, device=device),
    )
    first, second = ids[rows], ids[rows[partners]]
    prefix_ends, suffix_starts = _choose_boundaries(first, vectors), _choose_boundaries(second, vectors)
    positions = torch.arange(width, device=device)
    sources = positions - prefix_ends + suffix_starts
    suffixes = second.gather(1, sources.clamp(0, width - 1)).masked_fill(sources >= width, PADDING_ID)
    spliced = torch.where(positions < prefix_ends, first, suffixes)
    spliced[spliced[:, -1] != PADDING_ID, -1] = END_ID
    return spliced


def substitute_words(ids: Tensor, is_replaceable: Tensor, vectors: TokenVectors) -> Tensor:
    """In some rows, replace a random share of the one-token words with one of their neighbors."""
    rates = MAX_SUBSTITUTION_RATE * (1 - torch.rand(len(ids), 1, device=ids.device) / SUBSTITUTED_SHARE)
    ends_word = vectors.starts_word[ids].roll(-1, 1)
    is_replaced = is_replaceable & ends_word & (torch.rand(ids.shape, device=ids.device) < rates)
    neighbors = vectors.neighbors[ids, torch.randint_like(ids, vectors.neighbors.shape[1])]
    return torch.where(is_replaced, neighbors.to(ids), ids)


def _choose_boundaries(ids: Tensor, vectors: TokenVectors) -> Tensor:
    """Return the index of a random word of each row, or of its end token: [rows, 1]."""
    scores = torch.rand(ids.shape, device=ids.device) * (vectors.starts_word[ids] & (ids != PADDING_ID))
    scores += (ids == END_ID) * (torch.rand(len(ids), 1, device=ids.device) < WHOLE_POST_SHARE)
    return 1 + scores[:, 1:].argmax(1, keepdim=True)
