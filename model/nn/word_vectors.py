"""Static word vectors, from a GloVe file or from a transformer applied to each word separately."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from tokenizers import Tokenizer
from tokenizers.models import WordLevel
from tokenizers.normalizers import Lowercase
from tokenizers.pre_tokenizers import Whitespace
from tokenizers.processors import TemplateProcessing
from torch import Tensor

from tocsin.ingest.files.source import open_text
from tocsin.model.nn.encoders import FrozenTransformer, WordVectors, embed_texts, load_pretrained_tokenizer
from tocsin.model.text.tokenization import configure_tokenizer
from tocsin.model.training.recipes import Recipe
from tocsin.schemas.errors import TocsinError

UNKNOWN_TOKEN = "[UNK]"
VECTOR_WIDTH = 300
FREQUENT_GLOVE_WORD_COUNT = 50_000


def build_word_encoder(
    texts: Iterable[str], recipe: Recipe, device: torch.device
) -> tuple[WordVectors, Tokenizer]:
    """The vocabulary is the words of `texts` plus the source's frequent words, for unseen texts."""
    empty_tokenizer = _build_tokenizer([], recipe)
    corpus_words = frozenset(word for text in texts for word in split_words(text, empty_tokenizer))
    if Path(recipe.encoder).is_file():
        words, vectors = _read_glove_vectors(Path(recipe.encoder), corpus_words)
    else:
        words, vectors = _compute_transformer_vectors(recipe.encoder, corpus_words, device)
    return WordVectors(torch.cat([torch.zeros_like(vectors[:1]), vectors])), _build_tokenizer(words, recipe)


def split_words(text: str, tokenizer: Tokenizer) -> list[str]:
    normalized_text = tokenizer.normalizer.normalize_str(text) if tokenizer.normalizer else text
    return [word for word, _ in Whitespace().pre_tokenize_str(normalized_text)]


def _build_tokenizer(words: list[str], recipe: Recipe) -> Tokenizer:
    tokenizer = Tokenizer(
        WordLevel({word: index for index, word in enumerate([UNKNOWN_TOKEN, *words])}, UNKNOWN_TOKEN)
    )
    tokenizer.normalizer = Lowercase()
    tokenizer.pre_tokenizer = Whitespace()
    # The appended token, a zero vector, ensures that an empty text has length 1.
    tokenizer.post_processor = TemplateProcessing(
        single=f"$A {UNKNOWN_TOKEN}", special_tokens=[(UNKNOWN_TOKEN, 0)]
    )
    return configure_tokenizer(tokenizer, recipe)


def _read_glove_vectors(path: Path, corpus_words: frozenset[str]) -> tuple[list[str], Tensor]:
    vectors_by_word = {}
    try:
        with open_text(path) as lines:
            for rank, line in enumerate(filter(str.strip, lines)):
                word, _, components = line.partition(" ")
                if word.isalnum() and (rank < FREQUENT_GLOVE_WORD_COUNT or word in corpus_words):
                    vectors_by_word[word] = np.array(components.split(), np.float32)
        return list(vectors_by_word), torch.from_numpy(np.stack(list(vectors_by_word.values())))
    except ValueError as error:
        raise TocsinError(f"{path} is not a GloVe file; each line must be a word and its vector") from error


@lru_cache(maxsize=1)
def _compute_transformer_vectors(
    encoder_name: str, corpus_words: frozenset[str], device: torch.device
) -> tuple[list[str], Tensor]:
    tokenizer = load_pretrained_tokenizer(encoder_name)
    tokenizer.no_padding()
    words = sorted(corpus_words | {word for word in tokenizer.get_vocab() if word.isalnum()})
    vectors = embed_texts(FrozenTransformer(encoder_name).to(device), tokenizer, words, device)
    vectors -= vectors.mean(0)
    # Whiten, so that the first few principal components do not dominate.
    whitened = torch.linalg.svd(vectors, full_matrices=False).U[:, :VECTOR_WIDTH]
    return words, whitened / whitened.std()
