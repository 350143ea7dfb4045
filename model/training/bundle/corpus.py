"""All samples as padded tensors, so that training batches are indexed on the device."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Self

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor

from tocsin.model.datasets.corpora.base import GOODS, PRIORITY, RESCUE, TYPES
from tocsin.model.locations.spans import encode_tags, parse_markup
from tocsin.model.training.bundle.splits import SplitSample
from tocsin.model.training.bundle.vocabulary import PADDING_ID

IGNORED_TAG = -100  # torch's default `ignore_index`
PRIORITY_COLUMN = len(TYPES)
INVENTED_CORPORA = ("invented", "invented-respelled")
REAL_RESCUE_WEIGHT = 3
SHORT_POST_WEIGHT = 2  # of the invented set `short`
MAX_TYPE_WEIGHT = 3  # in the loss, for rare types and for the requests


@dataclass
class Corpus:
    columns: list[str]  # the types, the priority, and then the auxiliary classes
    groups: list[tuple[str, str]]  # each corpus and event
    ids: Tensor  # [samples, tokens]
    tags: Tensor  # [samples, tokens]
    targets: Tensor  # [samples, columns]; NaN if unlabelled
    group_indexes: Tensor
    splits: Tensor
    english_indexes: Tensor  # the row of the sample's English translation, or its own

    @classmethod
    def from_samples(cls, samples: Sequence[SplitSample], tokenizer: Tokenizer) -> Self:
        auxiliary = sorted({name for _, sample in samples for name in sample.targets} - {*TYPES, PRIORITY})
        columns = {name: index for index, name in enumerate([*TYPES, PRIORITY, *auxiliary])}
        groups = {key: n for n, key in enumerate(dict.fromkeys((s.corpus, s.event) for _, s in samples))}
        rows = {(sample.corpus, sample.text): row for row, (_, sample) in enumerate(samples)}
        assert tokenizer.truncation
        shape = len(samples), tokenizer.truncation["max_length"]
        ids, tags = np.full(shape, PADDING_ID, np.int32), np.full(shape, IGNORED_TAG, np.int8)
        targets = np.full((len(samples), len(columns)), np.nan, np.float16)
        for chunk in batched(enumerate(sample for _, sample in samples), 20_000, strict=False):
            parsed = [parse_markup(sample.text) for _, sample in chunk]
            encodings = tokenizer.encode_batch([text for text, _ in parsed])
            for (row, sample), (_, spans), encoding in zip(chunk, parsed, encodings, strict=True):
                ids[row, : len(encoding)] = encoding.ids
                if sample.has_spans:
                    tags[row, : len(encoding)] = encode_tags(spans, encoding.offsets)
                targets[row, [columns[name] for name in sample.targets]] = list(sample.targets.values())
        return cls(
            list(columns),
            list(groups),
            torch.from_numpy(ids),
            torch.from_numpy(tags),
            torch.from_numpy(targets),
            torch.tensor([groups[sample.corpus, sample.event] for _, sample in samples]),
            torch.tensor([split for split, _ in samples]),
            torch.tensor([rows[s.corpus, s.english] if s.english else n for n, (_, s) in enumerate(samples)]),
        )

    def map_corpora(self, values: Mapping[str, float]) -> Tensor:
        """Return the value of each sample's corpus, or 0."""
        by_group = [float(values.get(corpus, 0)) for corpus, _ in self.groups]
        return torch.tensor(by_group, device=self.ids.device)[self.group_indexes]

    def select_corpora(self, names: Iterable[str]) -> Tensor:
        return self.map_corpora(dict.fromkeys(names, 1)).bool()

    def compute_row_weights(self) -> Tensor:
        """In each corpus, real rescue calls and short posts are sampled more often."""
        is_real_call = ~self.select_corpora(INVENTED_CORPORA) & (self.targets[:, TYPES.index(RESCUE)] == 1)
        is_short = torch.tensor([event == "short" for _, event in self.groups], device=self.ids.device)
        weights = torch.where(is_short[self.group_indexes], SHORT_POST_WEIGHT, 1.0)
        return weights.masked_fill(is_real_call, REAL_RESCUE_WEIGHT)

    def compute_base_rates(self) -> Tensor:
        """Return each column's mean target over the posts of the first split."""
        is_counted = (self.splits == 0) & ~self.select_corpora(["parallel", "paragraphs"])
        return self.targets[is_counted].float().nanmean(0).nan_to_num().clamp(1e-4, 0.5)

    def compute_type_weights(self) -> Tensor:
        weights = (0.1 / self.compute_base_rates()[:PRIORITY_COLUMN]).sqrt().clamp(1, MAX_TYPE_WEIGHT)
        weights[[TYPES.index(RESCUE), TYPES.index(GOODS)]] = MAX_TYPE_WEIGHT
        return weights
