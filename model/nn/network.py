"""An encoder with a head, and the serialization of their weights."""

from pathlib import Path
from typing import Self

import safetensors.torch
import torch
from torch import Tensor, nn

from tocsin.model.manifest import WEIGHTS_FILE, Manifest
from tocsin.model.nn.auxiliary import AuxiliaryHeads
from tocsin.model.nn.cled import Cled
from tocsin.model.nn.encoders import (
    Encoder,
    FrozenTransformer,
    Transformer,
    WordVectors,
    build_model_from_config,
)
from tocsin.model.nn.heads import HeadOutput, LabelTensors
from tocsin.model.nn.two_step import TwoStep
from tocsin.model.training.recipes import Recipe
from tocsin.schemas.taxonomy import Taxonomy

OUTPUT_NAMES = ["logits", "priority", "attention", "location_logits", "sentence_embedding"]
SCALE_SUFFIX = ":scale"
# Without VNNI, the CPU sums pairs of uint8 * int8 products in int16. 2 * 255 * 64 does not saturate.
MAX_QUANTIZED_WEIGHT = 64


class Network(nn.Module):
    def __init__(
        self, recipe: Recipe, taxonomy: Taxonomy, encoder: Encoder, label_tensors: LabelTensors
    ) -> None:
        super().__init__()
        self.recipe = recipe
        self.encoder = encoder
        self.head = (TwoStep if recipe.head == "two-step" else Cled)(recipe, taxonomy, label_tensors)
        self.auxiliary: AuxiliaryHeads | None = None

    def forward(self, ids: Tensor, mask: Tensor | None, labels: list[Tensor] | None = None) -> HeadOutput:
        labels = self.head.compute_label_vectors() if labels is None else labels
        return self.head(self.encoder(ids, mask).float(), mask, labels)

    def serialize_weights(self) -> bytes:
        """A frozen transformer is omitted. Layers that the graph runs in int8 are stored in int8."""
        tensors = self.head.state_dict(prefix="head.")
        if self.auxiliary:
            tensors |= self.auxiliary.state_dict(prefix="auxiliary.")
        if self.recipe.embedding != "frozen":
            tensors |= self.encoder.state_dict(prefix="encoder.")
        if self.recipe.has_graph:
            for name, layer in self.named_modules():
                if isinstance(layer, nn.Linear | nn.Embedding):
                    key = f"{name}.weight"
                    tensors[key], tensors[key + SCALE_SUFFIX] = quantize_rows(layer.weight.detach())
        return safetensors.torch.save({name: value.cpu().contiguous() for name, value in tensors.items()})

    @classmethod
    def load(cls, directory: Path, manifest: Manifest) -> Self:
        return cls.deserialize(manifest.read_file(directory, WEIGHTS_FILE), manifest)

    @classmethod
    def deserialize(cls, weights: bytes, manifest: Manifest) -> Self:
        tensors = safetensors.torch.load(weights)
        for name in [name for name in tensors if name.endswith(SCALE_SUFFIX)]:
            key = name.removesuffix(SCALE_SUFFIX)
            tensors[key] = tensors[key] * tensors.pop(name)
        encoder: Encoder
        if manifest.encoder_config:
            encoder = Transformer(build_model_from_config(manifest.encoder_config))
        elif manifest.recipe.embedding == "words":
            encoder = WordVectors(tensors["encoder.vectors"])
        else:
            encoder = FrozenTransformer(manifest.recipe.encoder)
            tensors |= encoder.state_dict(prefix="encoder.")
        label_tensors = {name.removeprefix("head."): value for name, value in tensors.items()}
        network = cls(manifest.recipe, manifest.taxonomy, encoder, label_tensors)
        if manifest.location_tags:
            embedding_size, width = tensors["auxiliary.embedder.weight"].shape
            network.auxiliary = AuxiliaryHeads(width, len(manifest.location_tags), embedding_size)
        network.load_state_dict(tensors)
        return network.eval()


class InferenceModule(nn.Module):
    """Averages the ensemble members, with the label vectors computed once."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network.eval()
        with torch.no_grad():
            self.labels = nn.ParameterList(network.head.compute_label_vectors()).requires_grad_(False)

    def forward(self, ids: Tensor, mask: Tensor | None = None) -> tuple[Tensor, ...]:
        """Return the tensors of OUTPUT_NAMES. The last two need a network with auxiliary heads."""
        network = self.network
        states = network.encoder(ids, mask).float()
        logits, priority, attention, _ = network.head(states, mask, list(self.labels))
        logits = logits.mean(0) if network.recipe.multi_label else logits.logsumexp(0).log_softmax(-1)
        auxiliary = network.auxiliary(states, mask) if network.auxiliary else ()
        return logits, priority.mean(0), attention.mean(0).float(), *auxiliary


def quantize_rows(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """Return the int8 matrix, and the scale of each row."""
    scale = matrix.abs().amax(1, keepdim=True).clamp(min=1e-12) / MAX_QUANTIZED_WEIGHT
    return (matrix / scale).round().to(torch.int8), scale
