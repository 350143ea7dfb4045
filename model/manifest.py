"""The files of a model directory, and the manifest that describes them."""

import zlib
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any, Self

import numpy as np
import orjson
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError
from tokenizers import Tokenizer

from tocsin.model.datasets.examples import Floats
from tocsin.model.training.recipes import Recipe
from tocsin.schemas.errors import TocsinError
from tocsin.schemas.taxonomy import Taxonomy

FORMAT = 2
BUNDLED_DIRECTORY = Path(__file__).with_name("bundled")
MANIFEST_FILE = "model.json"
TOKENIZER_FILE = "tokenizer.json"
WEIGHTS_FILE = "weights.safetensors"
GRAPH_FILE = "graph.onnx"
FINGERPRINTS_FILE = "learnt.npy"
CONCEPTS_FILE = "concepts.json"


class Calibration(BaseModel):
    """Per type, `sigmoid(slope * logit + offset)` is the score, and it passes at `threshold`."""

    slope: list[float]
    offset: list[float]
    threshold: list[float]
    f1_threshold: list[float] | None = None  # the best for F1, if `threshold` was chosen for another goal

    def compute_scores(self, logits: Floats) -> Floats:
        return sigmoid(logits * np.array(self.slope) + self.offset)


def shift_thresholds(thresholds: Sequence[float], sensitivity: float) -> Floats:
    """Each unit of sensitivity halves the odds of every threshold."""
    values = np.array(thresholds)
    return sigmoid(np.log(values / (1 - values)) - sensitivity * np.log(2))


def sigmoid(logits: Any) -> Floats:
    return (1 + np.tanh(logits / 2)) / 2


class Manifest(BaseModel):
    format: int = FORMAT
    name: str
    recipe: Recipe
    taxonomy: Taxonomy
    languages: list[str]
    has_priority: bool
    calibration: Calibration | None = None
    held_out_f1: tuple[float, ...] = ()
    encoder_config: dict[str, Any] | None = None
    location_tags: list[str] = []  # of the auxiliary heads, if the network has them
    checksums: dict[str, str] = {}

    @classmethod
    def read(cls, directory: Path) -> Self:
        hint = "Pass a directory that `tocsin train` wrote."
        try:
            fields = orjson.loads((directory / MANIFEST_FILE).read_bytes())
            if isinstance(fields, dict) and fields.get("format", FORMAT) not in range(1, FORMAT + 1):
                raise TocsinError(
                    f"{directory} holds a model of format {fields['format']}, "
                    f"and this Tocsin reads 1 to {FORMAT}. Upgrade Tocsin."
                )
            return cls.model_validate(fields)
        except OSError as error:
            raise TocsinError(f"Cannot read {directory / MANIFEST_FILE}: {error.strerror}. {hint}") from error
        except (orjson.JSONDecodeError, ValidationError) as error:
            raise TocsinError(f"{directory / MANIFEST_FILE} is not a valid manifest. {hint}") from error

    def write(self, directory: Path, name: str) -> None:
        """Name the model after its content, and write the manifest."""
        self.name = ""
        self.name = f"{name}@{compute_checksum(self.model_dump_json().encode())}"
        (directory / MANIFEST_FILE).write_bytes(self.model_dump_json(indent=1).encode())

    def read_file(self, directory: Path, name: str) -> bytes:
        """Return the file's content, after verifying its checksum."""
        path = directory / name
        if not path.is_file() or compute_checksum(content := path.read_bytes()) != self.checksums.get(name):
            raise TocsinError(f"{path} is missing or damaged. Copy the model directory again.")
        return content

    def load_tokenizer(self, directory: Path) -> Tokenizer:
        return Tokenizer.from_buffer(self.read_file(directory, TOKENIZER_FILE))

    def load_fingerprints(self, directory: Path) -> NDArray[np.uint64]:
        """Return the fingerprints of the training examples."""
        return np.load(BytesIO(self.read_file(directory, FINGERPRINTS_FILE)))


def compute_checksum(content: bytes) -> str:
    return f"{zlib.crc32(content):08x}"
