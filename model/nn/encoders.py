"""Token ids to token states: a transformer, tuned or frozen, or a table of word vectors."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoConfig, AutoModel, AutoTokenizer

from tocsin.model.nn.tensors import masked_mean, pad_rows, use_mixed_precision
from tocsin.schemas.errors import TocsinError

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

_state_cache: ContextVar[dict[tuple[str | int, ...], Tensor] | None] = ContextVar("states", default=None)


@contextmanager
def cache_hidden_states() -> Iterator[None]:
    """Within this context, a frozen encoder encodes each text once, across epochs, folds and recipes."""
    outer = _state_cache.get()
    token = _state_cache.set({} if outer is None else outer)
    try:
        yield
    finally:
        _state_cache.reset(token)


class Transformer(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        model.pooler = None
        # Frozen, so that tokens absent from the training data stay in the same space as the others.
        model.get_input_embeddings().requires_grad_(False)
        self.model = model

    def forward(self, ids: Tensor, mask: Tensor | None) -> Tensor:
        return self.model(input_ids=ids, attention_mask=mask).last_hidden_state  # [texts, tokens, width]


class FrozenTransformer(Transformer):
    def __init__(self, name: str) -> None:
        super().__init__(load_pretrained_model(name).requires_grad_(False))
        self.name = name

    def forward(self, ids: Tensor, mask: Tensor | None) -> Tensor:
        self.model.eval()
        cache = _state_cache.get()
        if cache is None or mask is None:
            return super().forward(ids, mask)
        keys = [(self.name, *row[keep].tolist()) for row, keep in zip(ids.cpu(), mask.cpu(), strict=True)]
        if missing := [index for index, key in enumerate(keys) if key not in cache]:
            with torch.no_grad():
                for index, states in zip(missing, super().forward(ids[missing], mask[missing]), strict=True):
                    cache[keys[index]] = states[mask[index]].to("cpu", torch.bfloat16)
        states = pad_sequence([cache[key] for key in keys], batch_first=True)
        return nn.functional.pad(states, (0, 0, 0, ids.shape[1] - states.shape[1])).to(ids.device).float()


class WordVectors(nn.Module):
    def __init__(self, vectors: Tensor) -> None:
        super().__init__()
        self.vectors = nn.Buffer(vectors)

    def forward(self, ids: Tensor, mask: Tensor | None) -> Tensor:
        return self.vectors[ids]


type Encoder = Transformer | WordVectors


def load_pretrained_model(name: str) -> Any:
    with _translate_load_errors(name):
        return AutoModel.from_pretrained(name, dtype=torch.float32, use_safetensors=True)


def load_pretrained_tokenizer(name: str) -> Tokenizer:
    with _translate_load_errors(name):
        return AutoTokenizer.from_pretrained(name).backend_tokenizer


def build_model_from_config(config: dict[str, Any]) -> Any:
    return AutoModel.from_config(AutoConfig.for_model(**config), dtype=torch.float32)


@contextmanager
def _translate_load_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise TocsinError(
            f"Cannot load the encoder {name}: {str(error).splitlines()[0]} "
            "Name a model on huggingface.co, or a local directory."
        ) from error


def embed_texts(encoder: Encoder, tokenizer: Tokenizer, texts: Sequence[str], device: torch.device) -> Tensor:
    return embed_rows(
        encoder, [encoding.ids for encoding in tokenizer.encode_batch_fast(list(texts))], device
    )


@torch.no_grad()
def embed_rows(encoder: Encoder, rows: Sequence[Sequence[int]], device: torch.device) -> Tensor:
    """Return the mean token state of each row of token ids: [rows, width]."""
    order = torch.tensor([len(row) for row in rows]).argsort(stable=True)
    means = []
    with use_mixed_precision(device):
        for batch in order.split(64):
            ids, mask = pad_rows([rows[index] for index in batch], device)
            means.append(masked_mean(encoder.eval()(ids, mask).float(), mask).cpu())
    return torch.cat(means)[order.argsort()]
