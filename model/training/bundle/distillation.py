"""The student's training set: the corpus and spliced posts, labelled by the teacher."""

from typing import NamedTuple, Protocol, Self

import torch
from torch import Tensor
from torch.nn import functional as F

from tocsin.model.datasets.corpora.base import RESCUE, TYPES
from tocsin.model.nn.tensors import use_mixed_precision
from tocsin.model.progress import track_progress
from tocsin.model.training.bundle.corpus import IGNORED_TAG, INVENTED_CORPORA, PRIORITY_COLUMN, Corpus
from tocsin.model.training.bundle.vocabulary import PADDING_ID

BATCH_SIZE = 2048
STATE_SIZE = 256
LABEL_SHARE = 0.2  # of a target. The rest is the teacher's probability, which has less noise
UNSEEN_LABEL_SHARE = 0.5  # if the teacher has not been trained on the label
TRUSTED_LABEL_SHARE = 0.7  # for invented posts, paragraphs, and real calls for rescue


class Labeller(Protocol):
    """The teacher, or a trained student."""

    def eval(self) -> Self: ...

    def compute_lengths(self, ids: Tensor) -> Tensor: ...

    def __call__(self, ids: Tensor, length: int) -> tuple[Tensor, Tensor, Tensor]:
        """Return the logits, each token's tag logits, and the mean state."""


class TransferSet(NamedTuple):
    """The rows of the corpus come first, and the spliced posts follow."""

    ids: Tensor  # [rows, tokens]
    tags: Tensor  # [rows, tokens]
    targets: Tensor  # [rows, types + 1]; the last column is the priority
    states: Tensor  # [rows, STATE_SIZE]: the first dimensions of the teacher's mean state, standardized
    english_indexes: Tensor
    allows_substitution: Tensor


@torch.no_grad()
def build_transfer_set(labeller: Labeller, corpus: Corpus, spliced_ids: Tensor) -> TransferSet:
    ids, row_count = torch.cat([corpus.ids, spliced_ids]), len(corpus.ids)
    targets, tags, states = predict_rows(labeller, ids)
    english_indexes = torch.cat(
        [corpus.english_indexes, torch.arange(row_count, len(ids), device=ids.device)]
    )
    targets, states = targets[english_indexes], states[english_indexes]  # the teacher is best in English

    targets[:row_count] = _mix_labels(targets[:row_count], corpus, LABEL_SHARE)
    tags[:row_count] = corpus.tags.where(corpus.tags != IGNORED_TAG, tags[:row_count])
    # Substitution can change a tense or a negation, on which the labels of invented posts depend.
    allows_substitution = F.pad(~corpus.select_corpora(["invented-respelled"]), (0, len(spliced_ids)))
    return TransferSet(ids, tags, targets, states, english_indexes, allows_substitution)


def relabel_unseen_rows(data: TransferSet, teacher: Labeller, corpus: Corpus, rows: Tensor) -> None:
    """Set the targets of `rows`, on which `teacher` has not been trained."""
    probabilities = data.targets[: len(corpus.ids)].clone()
    probabilities[rows] = predict_rows(teacher, corpus.ids[rows])[0]
    data.targets[rows] = _mix_labels(probabilities, corpus, UNSEEN_LABEL_SHARE)[rows]


@torch.no_grad()
def predict_rows(labeller: Labeller, ids: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the probabilities, tags and states."""
    lengths, order = labeller.eval().compute_lengths(ids).sort()
    batches = list(zip(order.split(BATCH_SIZE), lengths.cpu().split(BATCH_SIZE), strict=True))
    outputs = []
    for rows, row_lengths in track_progress(batches, "labelling"):
        with use_mixed_precision(ids.device):
            logits, tag_logits, states = labeller(ids[rows], int(row_lengths[-1]))
        tags = tag_logits.argmax(-1).to(torch.int8).masked_fill(ids[rows] == PADDING_ID, IGNORED_TAG)
        outputs.append((logits[:, : PRIORITY_COLUMN + 1].sigmoid(), tags, states[:, :STATE_SIZE].clone()))
    inverse = order.argsort()
    probabilities, tags, states = (torch.cat(parts)[inverse] for parts in zip(*outputs, strict=True))
    return probabilities, tags, ((states - states.mean(0)) / states.std(0)).half()


def _mix_labels(probabilities: Tensor, corpus: Corpus, label_share: float) -> Tensor:
    labels = corpus.targets[:, : PRIORITY_COLUMN + 1].float()
    is_trusted = corpus.select_corpora([*INVENTED_CORPORA, "paragraphs"])
    is_trusted |= labels[:, TYPES.index(RESCUE)] == 1
    shares = torch.where(is_trusted, TRUSTED_LABEL_SHARE, label_share)[:, None] * labels.isfinite()
    return probabilities.lerp(labels.nan_to_num(), shares)
