"""CLED: concept-based label embedding via dynamic routing (Wang et al., ACL 2021).

Where the paper and its released code differ, this follows the code, which produced the paper's results.
EK, CL and PRE are the paper's attention inputs: external knowledge (the class definitions),
concept-based labels, and the prediction of the previous level.
Shapes: B texts, T tokens, C classes of a level, P classes of the level above, N concepts, D width.
"""

from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tocsin.model.nn.heads import HeadOutput, LabelTensors
from tocsin.model.nn.tensors import masked_softmax, reverse_sequences
from tocsin.model.training.recipes import Recipe
from tocsin.schemas.taxonomy import LabelPath, Taxonomy

ROUTING_ITERATIONS = 3
FILTER_COUNT = 128
INITIAL_ATTENTION_SCALE = 10
CLASSIFIER_WIDTH = 300


def get_classes_by_level(taxonomy: Taxonomy) -> list[list[LabelPath]]:
    """A leaf above the deepest level is repeated as a class on each deeper level."""
    depths = range(1, len(taxonomy.levels) + 1)
    return [list(dict.fromkeys(leaf.path[:depth] for leaf in taxonomy.leaves)) for depth in depths]


class Cled(nn.Module):
    def __init__(self, recipe: Recipe, taxonomy: Taxonomy, label_tensors: LabelTensors) -> None:
        super().__init__()
        self.centre = nn.Buffer(label_tensors["centre"])
        self.reader = CnnBiGru(len(self.centre), recipe.dropout) if recipe.reader == "cnn-bigru" else None
        levels = (Level(recipe, taxonomy, depth, label_tensors) for depth in range(len(taxonomy.levels)))
        self.levels = cast(Sequence[Level], nn.ModuleList(levels))

    def compute_label_vectors(self) -> list[Tensor]:
        """Return the concept-based label embeddings of every level but the first."""
        return [level.compute_concept_labels() for level in self.levels[1:]]

    def forward(self, states: Tensor, mask: Tensor, labels: list[Tensor]) -> HeadOutput:
        states = states - self.centre
        states = self.reader(states, mask) if self.reader else states  # [B, T, D]
        parent_embedding, logits, penalty = None, states.new_zeros(()), states.new_zeros(())
        for level, concept_labels in zip(self.levels, [None, *labels], strict=True):
            log_probabilities, attention = level(states, mask, concept_labels, parent_embedding)
            parent_embedding = log_probabilities.exp() @ level.definitions  # the soft label embedding c^P
            # A leaf's loss is the sum over its levels.
            logits = logits + log_probabilities[:, level.class_of_leaf]
            if self.training:
                penalty = penalty + level.compute_definition_loss()
        attention = attention[None, :, None].expand(-1, -1, logits.shape[1], -1)
        return HeadOutput(logits[None], torch.zeros_like(logits[None, :, 0]), attention, penalty)


class CnnBiGru(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.ngrams = nn.ModuleList(nn.Linear(size * width, FILTER_COUNT) for size in (2, 3))
        self.dropout = nn.Dropout(dropout)
        self.forwards = nn.GRU(2 * FILTER_COUNT, width - width // 2, batch_first=True)
        self.backwards = nn.GRU(2 * FILTER_COUNT, width // 2, batch_first=True)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        states = states * mask[..., None]
        features = [ngram(concatenate_windows(states, size)) for size, ngram in enumerate(self.ngrams, 2)]
        states = self.dropout(torch.cat(features, -1).relu())
        forward_states = self.forwards(states)[0]
        backward_states = reverse_sequences(self.backwards(reverse_sequences(states, mask))[0], mask)
        return torch.cat([forward_states, backward_states], -1)


def concatenate_windows(states: Tensor, size: int) -> Tensor:
    """[B, T, size * D]: a linear layer over this equals a convolution, and is faster than Conv1d on CPU."""
    padded = F.pad(states, (0, 0, (size - 1) // 2, size // 2))
    return torch.cat([padded[:, start : start + states.shape[1]] for start in range(size)], -1)


class LabelAttention(nn.Module):
    """Weights each token by the maximum similarity between its 3-token window and any class."""

    def __init__(self, class_count: int, recipe: Recipe) -> None:
        super().__init__()
        self.phrase = nn.Linear(3 * class_count, class_count)
        if recipe.reader == "none":
            # States and labels share one embedding space, so scaled cosines are a useful initialization.
            center_token_weights = self.phrase.weight.data[:, class_count : 2 * class_count]
            center_token_weights += INITIAL_ATTENTION_SCALE * torch.eye(class_count)

    def forward(self, normalized_states: Tensor, mask: Tensor, labels: Tensor) -> Tensor:
        cosines = normalized_states @ F.normalize(labels, dim=-1).T  # [B, T, C]
        return masked_softmax(self.phrase(concatenate_windows(cosines, 3)).max(-1).values, mask)  # [B, T]


class Level(nn.Module):
    def __init__(self, recipe: Recipe, taxonomy: Taxonomy, depth: int, label_tensors: LabelTensors) -> None:
        super().__init__()
        self.without = recipe.without
        *upper_levels, classes = get_classes_by_level(taxonomy)[: depth + 1]
        class_of_leaf = [classes.index(leaf.path[: depth + 1]) for leaf in taxonomy.leaves]
        self.class_of_leaf = nn.Buffer(torch.tensor(class_of_leaf), persistent=False)

        definitions = label_tensors[f"levels.{depth}.definitions"]  # EK, [C, D]
        noise = torch.randn_like(definitions) * definitions.std()
        self.definitions = nn.Parameter(noise if self.without == "EK" else definitions.clone())
        self.attend_definitions = LabelAttention(len(classes), recipe)
        self.views = 1 if not upper_levels else 2 if self.without in ("CL", "PRE") else 3
        width = self.views * definitions.shape[1]
        layers: list[nn.Module] = [nn.LayerNorm(width), nn.Dropout(recipe.dropout)]
        if upper_levels:
            parent = torch.tensor([upper_levels[-1].index(path[:depth]) for path in classes])
            self.parent = nn.Buffer(parent, persistent=False)
            self.concepts = nn.Parameter(label_tensors[f"levels.{depth}.concepts"].clone())  # [P, N, D]
            self.random_start = nn.Buffer(noise.clone())
            self.bias = nn.Parameter(torch.zeros_like(definitions))
            self.attend_concepts = LabelAttention(len(classes), recipe)
            layers += [nn.Linear(width, CLASSIFIER_WIDTH), nn.GELU(), nn.Dropout(recipe.dropout)]
            width = CLASSIFIER_WIDTH
        self.classifier = nn.Sequential(*layers, nn.Linear(width, len(classes)))

    def route_concepts(self) -> tuple[Tensor, Tensor]:
        """Route each parent's concepts to its children. Returns couplings [C, N] and labels [C, D]."""
        concepts = self.concepts[self.parent]  # [C, N, D]
        parent_indices = torch.arange(len(self.concepts), device=concepts.device)
        child_mask = self.parent == parent_indices[:, None]  # [P, C]
        labels: Tensor = self.random_start if self.without == "reference" else self.definitions
        agreement = concepts.new_zeros(concepts.shape[:2])
        for _ in range(ROUTING_ITERATIONS):
            agreement = agreement + (concepts * labels[:, None]).sum(-1)
            sibling_weights = masked_softmax(agreement.T, child_mask[:, None])  # [P, N, C]
            couplings = sibling_weights.sum(0).T
            labels = squash_vectors((couplings[..., None] * concepts).sum(1) + self.bias)
        return couplings, labels

    def compute_concept_labels(self) -> Tensor:
        """Without routing, `concepts` has one set per class, and its mean is the label embedding."""
        return self.concepts.mean(1) if self.without == "routing" else self.route_concepts()[1]

    def forward(
        self, states: Tensor, mask: Tensor, concept_labels: Tensor | None, parent_embedding: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        normalized_states = F.normalize(states, dim=-1) * mask[..., None]
        weights = [self.attend_definitions(normalized_states, mask, self.definitions)]  # EK
        if concept_labels is not None and self.without != "CL":
            weights.append(self.attend_concepts(normalized_states, mask, concept_labels))
        if parent_embedding is not None and self.without != "PRE":
            weights.append(masked_softmax((states @ parent_embedding[..., None])[..., 0], mask))
        attention = torch.stack(weights, 1)  # [B, views, T]
        return self.classifier((attention @ states).flatten(1)).float().log_softmax(-1), attention.mean(1)

    def compute_definition_loss(self) -> Tensor:
        """Treat each class's definition as a training example. Some classes have no other."""
        log_probabilities = self.classifier(self.definitions.repeat(1, self.views)).float().log_softmax(-1)
        return -log_probabilities.diagonal().mean()


def squash_vectors(vectors: Tensor) -> Tensor:
    """The squash nonlinearity of capsule networks."""
    norm = vectors.norm(dim=-1, keepdim=True)
    return vectors * norm / (1 + norm**2)
