"""Builds the bundled model. A step is skipped if the work directory already holds its result."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Annotated

import torch
import typer
from tokenizers import Tokenizer

from tocsin.model.datasets.corpora.base import TYPES
from tocsin.model.datasets.taxonomy_file import read_taxonomy
from tocsin.model.manifest import BUNDLED_DIRECTORY, TOKENIZER_FILE
from tocsin.model.runtime.devices import select_device
from tocsin.model.text.tokenization import configure_windows
from tocsin.model.training.bundle.augmentation import Augmenter
from tocsin.model.training.bundle.corpus import Corpus
from tocsin.model.training.bundle.distillation import TransferSet, relabel_unseen_rows
from tocsin.model.training.bundle.embeddings import TokenVectors, compute_token_vectors
from tocsin.model.training.bundle.publishing import export_student, publish_models
from tocsin.model.training.bundle.splits import Split, SplitSample, read_samples
from tocsin.model.training.bundle.stages import STAGES, label_stage, train_student, train_teacher
from tocsin.model.training.bundle.student import STUDENT_RECIPE, Student
from tocsin.model.training.bundle.teacher import Teacher
from tocsin.model.training.bundle.vocabulary import build_vocabulary
from tocsin.schemas.errors import TocsinError


class Build:
    def __init__(self, data_directory: Path, work_directory: Path, device: str) -> None:
        self.data_directory, self.work_directory = data_directory, work_directory
        self.device = torch.device(select_device(device))
        self.taxonomy = read_taxonomy(data_directory / "trecis" / "ontology" / "TRECIS-2021A-ITypes.json")
        if self.taxonomy.types != TYPES:
            raise TocsinError(f"the ontology in {data_directory} must list the 25 types of 2021, in order")
        work_directory.mkdir(parents=True, exist_ok=True)

    @cached_property
    def samples(self) -> list[SplitSample]:
        return read_samples(self.data_directory)

    @cached_property
    def vocabulary_directory(self) -> Path:
        path = self.work_directory / "vocabulary"
        if not path.exists():
            samples = [sample for split, sample in self.samples if split == Split.VALIDATION]
            tokenizer, source_ids = build_vocabulary(samples)
            with write_atomically(path) as directory:
                directory.mkdir(exist_ok=True)
                configure_windows(tokenizer, STUDENT_RECIPE).save(str(directory / TOKENIZER_FILE))
                vectors = compute_token_vectors(tokenizer, source_ids, self.device)
                torch.save(tuple(vectors), directory / "vectors.pt")
        return path

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer.from_file(str(self.vocabulary_directory / TOKENIZER_FILE))

    @cached_property
    def corpus(self) -> Corpus:
        path = self.work_directory / "corpus.pt"
        if not path.exists():
            samples = [*self.samples, *Augmenter(self.samples).iter_variants(self.samples)]
            save_tensors(vars(Corpus.from_samples(samples, self.tokenizer)), path)
        return Corpus(**torch.load(path, self.device))

    @cached_property
    def vectors(self) -> TokenVectors:
        return TokenVectors(*torch.load(self.vocabulary_directory / "vectors.pt", self.device))

    def load_teacher(self, index: int) -> Teacher:
        """Return the teacher after stage `index`, or the pretrained one for -1."""
        path = self.work_directory / f"teacher-{index}.pt"
        if index >= 0 and not path.exists():
            teacher = self.load_teacher(index - 1)
            torch.manual_seed(index)
            train_teacher(teacher, self.corpus, STAGES[index])
            save_tensors(teacher.state_dict(), path)
            return teacher
        torch.manual_seed(0)
        teacher = Teacher(self.corpus, self.vectors.pieces).to(self.device)
        if index >= 0:
            teacher.load_state_dict(torch.load(path, self.device))
        return teacher

    def load_transfer_set(self, index: int) -> TransferSet:
        """In the final stage the stand-in labels the earlier rows, so it stays close to what was measured."""
        path, stage = self.work_directory / f"transfer-set-{index}.pt", STAGES[index]
        if not path.exists():
            is_final = stage.split == Split.FINAL
            labeller = self.load_student(index - 1) if is_final else self.load_teacher(index)
            torch.manual_seed(index)
            data = label_stage(labeller, self.corpus, self.vectors, stage)
            if is_final:
                rows = (self.corpus.splits == stage.split).nonzero()[:, 0]
                relabel_unseen_rows(data, self.load_teacher(index - 1), self.corpus, rows)
            save_tensors(tuple(data), path)
        return TransferSet(*torch.load(path, self.device))

    def load_student(self, index: int) -> Student:
        """Return the student after stage `index`, or an untrained one for -1."""
        path = self.work_directory / f"student-{index}.pt"
        if index >= 0 and not path.exists():
            student, data = self.load_student(index - 1), self.load_transfer_set(index)
            torch.manual_seed(index)
            train_student(student, self.corpus, data, STAGES[index])
            save_tensors(student.state_dict(), path)
            return student
        torch.manual_seed(0)
        student = Student(self.corpus, self.vectors, self.tokenizer, self.taxonomy).to(self.device)
        if index >= 0:
            student.load_state_dict(torch.load(path, self.device))
        return student

    def export_stage(self, index: int) -> Path:
        """Return the model directory, which has no calibration yet."""
        stage = STAGES[index]
        path = self.work_directory / stage.name
        if not path.exists():
            network = self.load_student(index).extract_network()
            samples = [sample for split, sample in self.samples if split <= stage.split]
            with write_atomically(path) as directory:
                export_student(network, self.tokenizer, self.taxonomy, samples, directory)
        return path


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    partial_path = path.with_name(f"{path.name}.partial")
    yield partial_path
    partial_path.replace(path)


def save_tensors(tensors: object, path: Path) -> None:
    with write_atomically(path) as file:
        torch.save(tensors, file)


def build_bundle(
    data: Annotated[Path, typer.Argument(help="The data directory: see docs/data.md.")],
    work: Annotated[Path, typer.Option(help="Holds the result of each step.")] = Path("runs/bundle"),
    out: Annotated[Path, typer.Option(help="The model directory to write.")] = BUNDLED_DIRECTORY,
    device: str = "auto",
) -> None:
    torch.backends.cuda.enable_cudnn_sdp(False)  # it compiles a kernel for each new batch shape
    build = Build(data, work, device)
    publish_models([build.export_stage(index) for index in range(len(STAGES))], build.samples, out)


if __name__ == "__main__":
    typer.run(build_bundle)
