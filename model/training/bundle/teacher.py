"""The teacher: a large multilingual encoder, fine-tuned on every corpus's labels.

Annotators differ between events more than posts do, so in training each event has its own offset on the
logits. The offsets of the TREC-IS events of 2019 sum to 0, so the teacher labels like their assessors.
"""

import torch
from torch import Tensor, nn

from tocsin.model.datasets.corpora.base import GOODS, RESCUE
from tocsin.model.datasets.corpora.invented import CODES
from tocsin.model.locations.spans import TAGS
from tocsin.model.nn.encoders import Transformer, load_pretrained_model
from tocsin.model.nn.tensors import masked_mean
from tocsin.model.training.bundle.corpus import INVENTED_CORPORA, PRIORITY_COLUMN, Corpus
from tocsin.model.training.bundle.optimization import compute_masked_bce, compute_tag_loss
from tocsin.model.training.bundle.vocabulary import PADDING_ID, TEACHER_ENCODER

FROZEN_LAYER_COUNT = 6
LEARNING_RATES = {"encoder": 4e-5, "head": 5e-4, "tagger": 5e-4, "offsets": 1e-2}
OFFSET_CORPORA = ("trecis-2018", "trecis-2019", "crisislex", "idrisi", "idrisi-respelled", "italy")
UNLISTED_TYPE_TARGET = 0.08


class Teacher(nn.Module):
    """It reads the student's tokens, each expanded to XLM-R's pieces, so that their location tags align."""

    def __init__(self, corpus: Corpus, pieces: Tensor) -> None:
        super().__init__()
        self.corpus, self.pieces, self.type_weights = corpus, pieces, corpus.compute_type_weights()
        model = load_pretrained_model(TEACHER_ENCODER)
        for module in model.embeddings, model.encoder.layer[:FROZEN_LAYER_COUNT]:
            module.requires_grad_(False)
        self.encoder = Transformer(model)
        self.head = nn.Linear(model.config.hidden_size, len(corpus.columns))
        self.head.weight.data *= 0.1
        self.head.bias.data[:] = corpus.compute_base_rates().logit()
        self.tagger = nn.Linear(model.config.hidden_size, len(TAGS))
        self.offsets = nn.Parameter(torch.zeros(len(corpus.groups), len(corpus.columns)))

        has_offset = [
            [name in OFFSET_CORPORA and column not in (RESCUE, GOODS) for column in corpus.columns]
            for name, _ in corpus.groups
        ]
        self.has_offset = torch.tensor(has_offset, device=pieces.device)
        # An invented post lists at most three types. Without this, the others would have only positives.
        is_listable = torch.tensor([name in CODES.values() for name in corpus.columns], device=pieces.device)
        is_unlisted = corpus.select_corpora(INVENTED_CORPORA)[:, None] & is_listable & corpus.targets.isnan()
        self.targets = corpus.targets.masked_fill(is_unlisted, UNLISTED_TYPE_TARGET)

    def compute_lengths(self, ids: Tensor) -> Tensor:
        return (self.pieces != PADDING_ID).sum(1)[ids].sum(1)

    def forward(self, ids: Tensor, length: int) -> tuple[Tensor, Tensor, Tensor]:
        """Return the logits, each token's tag logits, and the mean state. `length` counts pieces."""
        pieces = self.pieces[ids]  # [texts, tokens, pieces]
        is_piece = pieces != PADDING_ID
        positions = (is_piece.flatten(1).cumsum(1) - 1).view_as(is_piece)
        inputs = torch.full((len(ids), length + 1), PADDING_ID, device=ids.device)
        inputs.scatter_(1, positions.where(is_piece, length).flatten(1), pieces.flatten(1))
        inputs = inputs[:, :length]
        mask = inputs != PADDING_ID
        states = self.encoder(inputs, mask[:, None, None])  # a 4D mask avoids a device synchronization
        mean_state = masked_mean(states.float(), mask)
        tag_logits = self.tagger(states).take_along_dim(positions[..., :1], 1)
        return self.head(mean_state).float(), tag_logits, mean_state

    def compute_losses(self, rows: Tensor, length: int, reference_groups: Tensor) -> dict[str, Tensor]:
        logits, tag_logits, _ = self(self.corpus.ids[rows], length)
        offsets = (self.offsets - self.offsets[reference_groups].mean(0)) * self.has_offset
        losses = compute_masked_bce(logits + offsets[self.corpus.group_indexes[rows]], self.targets[rows])
        return {
            "types": (losses[:PRIORITY_COLUMN] * self.type_weights).sum(),
            "priority": 10 * losses[PRIORITY_COLUMN],
            "classes": 0.5 * losses[PRIORITY_COLUMN + 1 :].sum(),
            "tags": 6 * compute_tag_loss(tag_logits, self.corpus.tags[rows]),
        }
