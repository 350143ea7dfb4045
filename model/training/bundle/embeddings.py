"""What the student takes from two pretrained multilingual encoders: a vector for each of its tokens."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional as F

from tocsin.model.nn.encoders import Transformer, embed_rows, load_pretrained_model
from tocsin.model.nn.tensors import pad_rows
from tocsin.model.training.bundle.vocabulary import END_ID, PADDING_ID, START_ID, TEACHER_ENCODER, WORD_START

# It gives translations similar vectors. The teacher's input embeddings add syntax and named entities.
PARAPHRASE_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
COMPONENT_COUNT = 256  # from each encoder
NEIGHBOR_COUNT = 32
MIN_NEIGHBOR_SIMILARITY = 0.6
BATCH_SIZE = 2048


class TokenVectors(NamedTuple):
    features: Tensor  # [vocabulary, 2 * COMPONENT_COUNT]; each half is ordered by decreasing variance
    neighbors: Tensor  # [vocabulary, NEIGHBOR_COUNT]: ids of similar words, mostly translations
    starts_word: Tensor  # [vocabulary]
    pieces: Tensor  # [vocabulary, pieces]: each token as XLM-R's ids, padded


@torch.no_grad()
def compute_token_vectors(
    tokenizer: Tokenizer, source_ids: Sequence[list[int]], device: torch.device
) -> TokenVectors:
    """`source_ids` holds each token as XLM-R's pieces."""
    encoder = Transformer(load_pretrained_model(PARAPHRASE_ENCODER)).to(device)
    meanings = embed_rows(encoder, [[START_ID, *ids, END_ID] for ids in source_ids], device)
    table = load_pretrained_model(TEACHER_ENCODER).get_input_embeddings().weight
    table = table - table[[ids[0] for ids in source_ids]].mean(0)
    inputs = torch.stack([table[ids].sum(0) for ids in source_ids])
    parts = [_whiten(F.normalize(vectors, dim=-1)) for vectors in (meanings, inputs)]

    tokens = [token for token, _ in sorted(tokenizer.get_vocab().items(), key=lambda item: item[1])]
    starts_word = torch.tensor([token.startswith(WORD_START) or not token.isalnum() for token in tokens])
    is_word = torch.tensor([_is_word(token) for token in tokens])
    pieces, is_piece = pad_rows(source_ids)
    neighbors = _find_neighbors(parts[0], is_word)
    return TokenVectors(torch.cat(parts, 1), neighbors, starts_word, pieces.where(is_piece, PADDING_ID))


def _is_word(token: str) -> bool:
    if token.startswith(WORD_START):
        return len(token) > 2 and not token[1].isdigit()
    return token >= "\u3041"  # kana and Han have no spaces


def _whiten(vectors: Tensor) -> Tensor:
    """Project on the principal components, and reduce each variance to its square root."""
    variances, directions = torch.linalg.eigh(torch.cov(vectors.T))
    projection = (directions / variances.clamp(min=1e-9) ** 0.25).flip(1)[:, :COMPONENT_COUNT]
    projected = (vectors - vectors.mean(0)) @ projection
    return projected / projected.std()


def _find_neighbors(vectors: Tensor, is_word: Tensor) -> Tensor:
    """A token is its own neighbor if it is not a word, or has too few similar words."""
    neighbors = torch.arange(len(vectors))[:, None].repeat(1, NEIGHBOR_COUNT)
    word_ids = is_word.nonzero()[:, 0]
    words = F.normalize(vectors[word_ids], dim=-1)
    for ids, batch in zip(word_ids.split(BATCH_SIZE), words.split(BATCH_SIZE), strict=True):
        similarities, indexes = (batch @ words.T).topk(NEIGHBOR_COUNT)
        neighbors[ids] = torch.where(similarities > MIN_NEIGHBOR_SIMILARITY, word_ids[indexes], ids[:, None])
    return neighbors
