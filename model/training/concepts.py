"""CLED's initial label tensors: class definitions, and concepts extracted from the training documents."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import CountVectorizer
from tokenizers import Tokenizer
from torch import Tensor

from tocsin.model.datasets.examples import Dataset
from tocsin.model.nn.cled import get_classes_by_level
from tocsin.model.nn.heads import LabelTensors
from tocsin.model.nn.word_vectors import split_words
from tocsin.model.text.cleaning import clean_raw_text
from tocsin.model.training.recipes import Recipe
from tocsin.schemas.taxonomy import LabelPath, Taxonomy

type Concepts = dict[LabelPath, list[str]]


def rank_concepts(dataset: Dataset, taxonomy: Taxonomy, tokenizer: Tokenizer, max_count: int) -> Concepts:
    """Rank each class's keywords by frequency or, if its documents have none, its words by chi-square."""
    ancestry = np.array(
        [[leaf.path[: len(path)] == path for path in taxonomy.by_path] for leaf in taxonomy.leaves]
    )  # [leaves, classes]
    membership = (np.nan_to_num(dataset.targets) @ ancestry > 0).astype(float)  # [documents, classes]

    def count_words(documents: list[str], binary: bool) -> tuple[np.ndarray, np.ndarray]:
        # CountVectorizer rejects an empty vocabulary, so add the empty string and then drop its column.
        vectorizer = CountVectorizer(analyzer=lambda text: [*split_words(text, tokenizer), ""], binary=binary)
        counts = vectorizer.fit_transform(documents)[:, 1:]
        return vectorizer.get_feature_names_out()[1:], (counts.T @ membership).T  # [classes, words]

    def select_top_words(words: np.ndarray, scores: np.ndarray) -> list[str]:
        return [words[index] for index in np.argsort(-scores, kind="stable")[:max_count] if scores[index] > 0]

    keyword_lists = [" ".join(example.keywords) for example in dataset.examples]
    keywords, keyword_counts = count_words(keyword_lists, binary=False)
    words, word_counts = count_words([clean_raw_text(text) for text in dataset.texts], binary=True)

    document_count, class_sizes = len(dataset), membership.sum(0)[:, None]
    is_root = [len(path) == 1 for path in taxonomy.by_path]
    document_frequency = word_counts[is_root].sum(0).clip(max=document_count)
    deviation = word_counts * document_count - class_sizes * document_frequency
    marginal_product = (
        class_sizes
        * (document_count - class_sizes)
        * document_frequency
        * (document_count - document_frequency)
    )
    # Chi-square is unsigned, and a concept must be positively associated with its class.
    chi_square = np.where(deviation > 0, document_count * deviation**2 / marginal_product.clip(min=1), 0)
    return {
        label.path: select_top_words(keywords, keyword_counts[index])
        or select_top_words(words, chi_square[index])
        or [label.words]
        for index, label in enumerate(taxonomy.labels)
    }


def embed_labels(
    concepts: Concepts, taxonomy: Taxonomy, recipe: Recipe, embed_texts: Callable[[Sequence[str]], Tensor]
) -> LabelTensors:
    levels = get_classes_by_level(taxonomy)
    labels = [[taxonomy.by_path[path] for path in classes] for classes in levels]
    definitions = [embed_texts([f"{label.words} {label.description}" for label in level]) for level in labels]
    # Transformer states share a large mean component, which is subtracted unless a reader follows.
    center = torch.cat(definitions).mean(0) * (recipe.reader == "none")
    label_tensors = {"centre": center}
    for depth, vectors in enumerate(definitions):
        label_tensors[f"levels.{depth}.definitions"] = vectors - center
        if depth:
            source_paths = levels[depth if recipe.without == "routing" else depth - 1]
            label_tensors[f"levels.{depth}.concepts"] = torch.stack(
                [_resize_concepts(embed_texts(concepts[path]) - center, recipe) for path in source_paths]
            )
    return label_tensors


def _resize_concepts(vectors: Tensor, recipe: Recipe) -> Tensor:
    """Reduce a long list to its k-means centroids. Pad a short one with zeros, which routing ignores."""
    count = recipe.clusters or recipe.concepts
    if len(vectors) > count:
        centroids = KMeans(count, random_state=recipe.seed).fit(vectors.numpy()).cluster_centers_
        return torch.from_numpy(centroids)
    return torch.nn.functional.pad(vectors, (0, 0, 0, count - len(vectors)))
