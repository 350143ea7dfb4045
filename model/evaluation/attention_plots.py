"""Writes plots of a model's attention weights and of CLED's concept routing."""

import warnings
from pathlib import Path

import orjson
import torch
from sklearn.manifold import TSNE

from tocsin.model.evaluation.plots import TokenWeights, plot_attention_steps, plot_concept_map, plot_couplings
from tocsin.model.manifest import CONCEPTS_FILE, Manifest
from tocsin.model.nn.cled import Cled, get_classes_by_level
from tocsin.model.nn.network import InferenceModule, Network
from tocsin.model.nn.tensors import pad_rows
from tocsin.model.nn.two_step import TwoStep
from tocsin.model.text.cleaning import clean_raw_text
from tocsin.model.text.tokenization import build_model_input

MAX_PLOTTED_TOKENS = 60
TARGET_CHILD_COUNT = 16  # about as many class names as fit legibly in one plot


@torch.no_grad()
def write_attention_plots(model_directory: Path, text: str, type_name: str, output_directory: Path) -> None:
    manifest = Manifest.read(model_directory)
    network = Network.load(model_directory, manifest)
    head = network.head
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the font lacks many scripts
        if steps := _compute_attention_steps(network, manifest, model_directory, text, type_name):
            plot_attention_steps(steps).savefig(output_directory / "attention.png")
        if isinstance(head, Cled) and len(head.levels) > 1 and manifest.recipe.without != "routing":
            _write_routing_plots(head, manifest, model_directory, output_directory)


def _compute_attention_steps(
    network: Network, manifest: Manifest, model_directory: Path, text: str, type_name: str
) -> dict[str, TokenWeights]:
    recipe, tokenizer = manifest.recipe, manifest.load_tokenizer(model_directory)
    type_index = manifest.taxonomy.types.index(type_name)
    leaf = manifest.taxonomy.leaves[type_index]
    steps = {}
    if isinstance(network.head, TwoStep) and recipe.label_vector == "attended":
        tokens = tokenizer.encode(leaf.text).tokens
        weights = network.head.compute_label_attention()[0][:, type_index].mean(0)
        title = f"Label attention: {leaf.path[0]} over the description of {type_name}"
        steps[title] = tokens, weights[: len(tokens)]
    if recipe.label_vector != "none":
        encoding = tokenizer.encode(build_model_input(text, clean_raw_text(text), recipe))
        weights = InferenceModule(network)(*pad_rows([encoding.ids]))[2][0, type_index]
        steps[f"Attention over a text labelled {type_name}"] = encoding.tokens, weights
    return {
        title: (tokens[:MAX_PLOTTED_TOKENS], weights[:MAX_PLOTTED_TOKENS].numpy())
        for title, (tokens, weights) in steps.items()
    }


def _write_routing_plots(
    head: Cled, manifest: Manifest, model_directory: Path, output_directory: Path
) -> None:
    """Plot the top-level class whose child count is closest to TARGET_CHILD_COUNT."""
    taxonomy, level = manifest.taxonomy, head.levels[1]
    parent_paths, class_paths = get_classes_by_level(taxonomy)[:2]
    parent_index = int((level.parent.bincount() - TARGET_CHILD_COUNT).abs().argmin())
    parent_path, child_mask = parent_paths[parent_index], level.parent == parent_index
    children = [path[-1] for path, is_child in zip(class_paths, child_mask, strict=True) if is_child]
    concepts_by_label = orjson.loads(manifest.read_file(model_directory, CONCEPTS_FILE))
    concepts = concepts_by_label[list(taxonomy.by_path).index(parent_path)]
    if 0 < manifest.recipe.clusters < len(concepts):
        concepts = [f"centroid {index + 1}" for index in range(manifest.recipe.clusters)]
    couplings, label_vectors = (tensor[child_mask] for tensor in level.route_concepts())
    figure = plot_couplings(parent_path[-1], children, concepts, couplings[:, : len(concepts)].numpy())
    figure.savefig(output_directory / "routing.png")

    vectors = torch.cat([level.concepts[parent_index, : len(concepts)], label_vectors]).numpy()
    projection = TSNE(perplexity=min(10, len(vectors) - 1), metric="cosine", random_state=0)
    figure = plot_concept_map(parent_path[-1], children, concepts, projection.fit_transform(vectors))
    figure.savefig(output_directory / "concepts.png")
