"""The training schedule. Each stage continues from the previous one, and adds a split."""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from tocsin.model.training.bundle.corpus import Corpus
from tocsin.model.training.bundle.distillation import Labeller, TransferSet, build_transfer_set
from tocsin.model.training.bundle.embeddings import TokenVectors
from tocsin.model.training.bundle.optimization import sample_batches, train_module
from tocsin.model.training.bundle.recombination import splice_posts, substitute_words
from tocsin.model.training.bundle.splits import Split
from tocsin.model.training.bundle.student import Student
from tocsin.model.training.bundle.teacher import LEARNING_RATES, Teacher
from tocsin.model.training.bundle.vocabulary import PADDING_ID

TEACHER_BATCH_SIZE = 160
REPLAY_RATE = 0.3  # of the teacher's epochs, for the rows of earlier stages
# For each corpus: the teacher's epochs, and the corpus's weight in the student's samples and spliced posts.
CORPORA = {
    "trecis-2018": (2.5, 11),
    "trecis-2019": (3.5, 10),
    "crisislex": (1.5, 9),
    "idrisi": (2, 8),
    "idrisi-respelled": (0.5, 6),
    "messages": (3, 9),
    "nepal": (0.7, 4),
    "haiti": (1.5, 0.5),
    "italy": (1.5, 3),
    "invented": (1.2, 9),
    "invented-respelled": (0.2, 20),
    "parallel": (0.03, 12),
    "paragraphs": (0.15, 2),
}


@dataclass(frozen=True)
class Stage:
    name: str
    split: Split
    spliced_count: int
    spliced_share: float  # of the student's samples
    step_count: int
    learning_rate: float
    batch_size: int = 1024
    new_row_weight: float = 1  # across corpora, for the rows that this stage adds


STAGES = [
    Stage("validation", Split.VALIDATION, 700_000, 0.45, step_count=12_000, learning_rate=1.5e-3),
    Stage("stand_in", Split.STAND_IN, 2_200_000, 0.55, step_count=16_000, learning_rate=1.2e-3),
    Stage("final", Split.FINAL, 50_000, 0.25, 1500, learning_rate=1e-4, batch_size=128, new_row_weight=6),
]


def train_teacher(teacher: Teacher, corpus: Corpus, stage: Stage) -> None:
    epochs = corpus.map_corpora({name: count for name, (count, _) in CORPORA.items()})
    epochs *= _weigh_rows(corpus, stage, REPLAY_RATE)
    batches = sample_batches(epochs, teacher.compute_lengths(corpus.ids), TEACHER_BATCH_SIZE)
    reference_groups = corpus.group_indexes[corpus.select_corpora(["trecis-2019"]) & (epochs > 0)].unique()
    compute_losses = partial(teacher.compute_losses, reference_groups=reference_groups)
    train_module(teacher, compute_losses, batches, LEARNING_RATES, f"{stage.name} teacher")


def label_stage(labeller: Labeller, corpus: Corpus, vectors: TokenVectors, stage: Stage) -> TransferSet:
    ids = splice_posts(corpus.ids, _compute_row_shares(corpus, stage), stage.spliced_count, vectors)
    return build_transfer_set(labeller, corpus, substitute_words(ids, ids != PADDING_ID, vectors))


def train_student(student: Student, corpus: Corpus, data: TransferSet, stage: Stage) -> None:
    shares = _compute_row_shares(corpus, stage) * (1 - stage.spliced_share)
    shares = F.pad(shares, (0, stage.spliced_count), value=stage.spliced_share / stage.spliced_count)
    epochs = shares * stage.step_count * stage.batch_size
    batches = sample_batches(epochs, student.compute_lengths(data.ids), stage.batch_size)
    rates = dict.fromkeys(["network", "state_head"], stage.learning_rate)
    train_module(student, partial(student.compute_losses, data=data), batches, rates, f"{stage.name} student")


def _compute_row_shares(corpus: Corpus, stage: Stage) -> Tensor:
    """Return each row's probability of being sampled. In a corpus, rows that `stage` adds count double."""
    weights = _weigh_rows(corpus, stage, 0.5)
    shares = torch.zeros_like(weights)
    for name, (_, share) in CORPORA.items():
        own_weights = weights * corpus.select_corpora([name])
        shares += share * own_weights / own_weights.sum().clamp(min=1)
    shares[corpus.splits == stage.split] *= stage.new_row_weight
    return shares / shares.sum()


def _weigh_rows(corpus: Corpus, stage: Stage, earlier_weight: float) -> Tensor:
    """The rows of later splits have weight 0."""
    weights = (corpus.splits == stage.split) + earlier_weight * (corpus.splits < stage.split)
    return weights * corpus.compute_row_weights()
