"""Builds an untrained network: a pretrained encoder, and a head initialized from the label descriptions."""

from dataclasses import dataclass

import torch
from tokenizers import Tokenizer

from tocsin.model.datasets.examples import Dataset
from tocsin.model.manifest import BUNDLED_DIRECTORY, Manifest
from tocsin.model.nn.encoders import (
    Encoder,
    FrozenTransformer,
    Transformer,
    embed_texts,
    load_pretrained_model,
    load_pretrained_tokenizer,
)
from tocsin.model.nn.network import Network
from tocsin.model.nn.two_step import encode_labels
from tocsin.model.nn.word_vectors import build_word_encoder
from tocsin.model.text.cleaning import clean_raw_text
from tocsin.model.text.tokenization import configure_tokenizer
from tocsin.model.training.concepts import Concepts, embed_labels, rank_concepts
from tocsin.model.training.recipes import BUNDLED_ENCODER, Recipe
from tocsin.schemas.taxonomy import Taxonomy


@dataclass
class Model:
    network: Network
    tokenizer: Tokenizer
    taxonomy: Taxonomy
    concepts: Concepts
    held_out_f1: tuple[float, ...] = ()


def initialize_model(data: Dataset, taxonomy: Taxonomy, recipe: Recipe, device: torch.device) -> Model:
    encoder, tokenizer = _load_encoder(data, taxonomy, recipe, device)
    encoder.to(device)
    concepts = {}
    if recipe.head == "cled":
        concepts = rank_concepts(data, taxonomy, tokenizer, recipe.concepts)
        label_tensors = embed_labels(
            concepts, taxonomy, recipe, lambda texts: embed_texts(encoder, tokenizer, texts, device)
        )
    else:
        label_tensors = encode_labels(encoder, tokenizer, taxonomy, device)
    torch.manual_seed(recipe.seed)
    return Model(Network(recipe, taxonomy, encoder, label_tensors).to(device), tokenizer, taxonomy, concepts)


def _load_encoder(
    data: Dataset, taxonomy: Taxonomy, recipe: Recipe, device: torch.device
) -> tuple[Encoder, Tokenizer]:
    if recipe.embedding == "words":
        labels = [f"{label.words} {label.description}" for label in taxonomy.labels]
        keywords = [keyword for example in data.examples for keyword in example.keywords]
        return build_word_encoder([*map(clean_raw_text, data.texts), *labels, *keywords], recipe, device)
    if recipe.encoder == BUNDLED_ENCODER:
        bundled = Manifest.read(BUNDLED_DIRECTORY)
        return Network.load(BUNDLED_DIRECTORY, bundled).encoder, configure_tokenizer(
            bundled.load_tokenizer(BUNDLED_DIRECTORY), recipe
        )
    tokenizer = configure_tokenizer(load_pretrained_tokenizer(recipe.encoder), recipe)
    if recipe.embedding == "frozen":
        return FrozenTransformer(recipe.encoder), tokenizer
    return Transformer(load_pretrained_model(recipe.encoder)), tokenizer
