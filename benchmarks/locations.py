"""Span F1 of the location head, through the int8 graph."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from tocsin.model.datasets.corpora.base import Sample
from tocsin.model.locations.spans import decode_spans, parse_markup
from tocsin.model.manifest import GRAPH_FILE, Manifest
from tocsin.model.runtime.onnx_runtime import OnnxRuntime


def measure_span_f1(directory: Path, samples: Iterable[Sample]) -> float:
    """Micro F1 on exact character offsets, ignoring the kind. Only a text's first window is tagged."""
    manifest = Manifest.read(directory)
    tokenizer = manifest.load_tokenizer(directory)
    session = OnnxRuntime(manifest.read_file(directory, GRAPH_FILE)).session
    match_count = span_count = 0
    for sample in samples:
        text, gold_spans = parse_markup(sample.text)
        encoding = tokenizer.encode(text)
        (logits,) = session.run(["location_logits"], {"ids": np.array([encoding.ids])})
        predicted = {span[:2] for span in decode_spans(logits[0].argmax(1), encoding.offsets)}
        gold = {span[:2] for span in gold_spans}
        match_count += len(predicted & gold)
        span_count += len(predicted) + len(gold)
    return 2 * match_count / span_count
