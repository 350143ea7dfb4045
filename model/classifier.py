"""Raw texts to predictions: tokenize, submit to the runtime, postprocess."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from threading import Lock
from typing import Self

import numpy as np
from cachetools import LRUCache
from tokenizers import Encoding, Tokenizer

from tocsin.model.manifest import BUNDLED_DIRECTORY, Manifest
from tocsin.model.postprocessing import Postprocessor, PredictionFields
from tocsin.model.runtime.base import ModelOutput, PendingOutput, Runtime, submit_rows
from tocsin.model.runtime.devices import open_runtime
from tocsin.model.text.cleaning import clean_raw_text
from tocsin.model.text.evidence import extract_evidence
from tocsin.model.text.language import is_foreign
from tocsin.model.text.tokenization import build_model_input, get_windows
from tocsin.schemas.keys import compute_fingerprint
from tocsin.schemas.records import Evidence, Prediction

CHUNK_SIZE = 1024
MAX_CHUNK_CHARACTERS = 250_000  # an encoding takes about 100 times the memory of its text
CACHE_SIZE = 4096

type CacheKey = tuple[str, bool]  # the fingerprint of the model input, and `explain`
type _Post = tuple[str, str | None]  # the raw text, and the platform's language tag


@dataclass
class _Chunk:
    """Texts that have been submitted to the runtime."""

    clean_texts: list[str]
    review_flags: list[bool]
    keys: list[CacheKey]
    cached: dict[CacheKey, PredictionFields]
    uncached: dict[CacheKey, int]  # the index of one text with that key
    windows: list[list[Encoding]]  # of each uncached text
    output: PendingOutput


class Classifier:
    def __init__(
        self, manifest: Manifest, tokenizer: Tokenizer, runtime: Runtime, sensitivity: float, cache_size: int
    ) -> None:
        self.manifest, self.name, self.taxonomy = manifest, manifest.name, manifest.taxonomy
        self.sensitivity = sensitivity
        self._tokenizer, self._runtime = tokenizer, runtime
        self._postprocessor = Postprocessor(manifest, sensitivity)
        self._cache: LRUCache[CacheKey, PredictionFields] = LRUCache(cache_size)
        self._cache_lock = Lock()

    @classmethod
    def load(
        cls,
        folder: Path | str | None = None,
        device: str = "auto",
        sensitivity: float = 0.0,
        cache_size: int = CACHE_SIZE,
    ) -> Self:
        """Load the model directory `folder`, or the bundled model. `sensitivity` > 0 favors recall."""
        directory = Path(folder) if folder else BUNDLED_DIRECTORY
        manifest = Manifest.read(directory)
        runtime = open_runtime(directory, manifest, device)
        return cls(manifest, manifest.load_tokenizer(directory), runtime, sensitivity, cache_size)

    def predict(
        self, texts: Sequence[str], langs: Sequence[str | None] | None = None, explain: bool = False
    ) -> list[Prediction]:
        """Return one prediction for each raw text. `langs` are the platform's language tags, if any."""
        if isinstance(texts, str):
            raise TypeError("texts must be a list of strings, got one string: pass [text]")
        posts = zip(texts, [None] * len(texts) if langs is None else langs, strict=True)
        predictions: list[Prediction] = []
        previous = None
        # A chunk is submitted before the previous one is collected, so Python overlaps with the runtime.
        for chunk_posts in _iter_chunks(posts):
            chunk = self._submit_chunk(chunk_posts, explain)
            if previous:
                predictions += self._collect_chunk(previous, explain)
            previous = chunk
        return predictions + self._collect_chunk(previous, explain) if previous else []

    def _submit_chunk(self, posts: Sequence[_Post], explain: bool) -> _Chunk:
        recipe = self.manifest.recipe
        clean_texts = [clean_raw_text(text) for text, _ in posts]
        inputs = [
            build_model_input(text, clean_text, recipe)
            for (text, _), clean_text in zip(posts, clean_texts, strict=True)
        ]
        keys = [(compute_fingerprint(text), explain) for text in inputs]
        with self._cache_lock:
            cached = {key: self._cache[key] for key in keys if key in self._cache}
        uncached = {key: index for index, key in enumerate(keys) if key not in cached}

        encode = self._tokenizer.encode_batch if explain else self._tokenizer.encode_batch_fast
        encodings = encode([inputs[index] for index in uncached.values()])
        windows = [get_windows(encoding, recipe) for encoding in encodings]
        output = submit_rows(self._runtime, [window.ids for text in windows for window in text], explain)

        review_flags = [
            is_foreign(clean_text, lang, self.manifest.languages, self._tokenizer)
            for (_, lang), clean_text in zip(posts, clean_texts, strict=True)
        ]
        return _Chunk(clean_texts, review_flags, keys, cached, uncached, windows, output)

    def _collect_chunk(self, chunk: _Chunk, explain: bool) -> list[Prediction]:
        computed = self._postprocess_chunk(chunk, explain) if chunk.uncached else {}
        if self._cache.maxsize:
            with self._cache_lock:
                self._cache.update(computed)
        fields = chunk.cached | computed
        return [
            Prediction(clean_text=clean_text, review=review, model=self.name, **fields[key])
            for key, clean_text, review in zip(chunk.keys, chunk.clean_texts, chunk.review_flags, strict=True)
        ]

    def _postprocess_chunk(self, chunk: _Chunk, explain: bool) -> dict[CacheKey, PredictionFields]:
        output = chunk.output.result()
        bounds = np.cumsum([0, *map(len, chunk.windows)])  # the output rows of each text
        logits, priority = self._postprocessor.pool_windows(output, bounds[:-1])
        results = self._postprocessor.build_fields(logits, priority)
        if explain:
            texts = zip(results, chunk.uncached.values(), chunk.windows, pairwise(bounds), strict=True)
            for fields, index, windows, (start, end) in texts:
                own_rows = ModelOutput(*(part[start:end] for part in output))  # type: ignore[arg-type]
                fields["evidence"] = {
                    name: self._explain_type(name, chunk.clean_texts[index], windows, own_rows)
                    for name in fields["types"]
                }
        return dict(zip(chunk.uncached, results, strict=True))

    def _explain_type(
        self, name: str, clean_text: str, windows: list[Encoding], output: ModelOutput
    ) -> list[Evidence]:
        column = self.taxonomy.types.index(name)
        best = int(output.logits[:, column].argmax())
        return extract_evidence(clean_text, windows[best].offsets, output.attention[best][column])


def _iter_chunks(posts: Iterable[_Post]) -> Iterator[list[_Post]]:
    chunk, character_count = [], 0
    for post in posts:
        chunk.append(post)
        character_count += len(post[0])
        if len(chunk) == CHUNK_SIZE or character_count >= MAX_CHUNK_CHARACTERS:
            yield chunk
            chunk, character_count = [], 0
    if chunk:
        yield chunk
