"""Writes a model directory."""

from io import BytesIO
from pathlib import Path

import numpy as np
import orjson

from tocsin.model.datasets.examples import Dataset
from tocsin.model.locations.spans import TAGS
from tocsin.model.manifest import (
    BUNDLED_DIRECTORY,
    CONCEPTS_FILE,
    FINGERPRINTS_FILE,
    GRAPH_FILE,
    TOKENIZER_FILE,
    WEIGHTS_FILE,
    Calibration,
    Manifest,
    compute_checksum,
)
from tocsin.model.nn.encoders import Transformer
from tocsin.model.nn.network import Network
from tocsin.model.text.cleaning import clean_raw_text
from tocsin.model.text.language import detect_training_languages
from tocsin.model.text.tokenization import encode_first_windows
from tocsin.model.training.initialization import Model
from tocsin.model.training.recipes import BUNDLED_ENCODER

QUANTIZATION_SAMPLE_SIZE = 512


def save_model(model: Model, data: Dataset, calibration: Calibration | None, output_directory: Path) -> None:
    network, recipe = model.network, model.network.recipe
    manifest = Manifest(
        name="",
        recipe=recipe,
        taxonomy=model.taxonomy,
        languages=detect_training_languages([clean_raw_text(text) for text in data.texts]),
        has_priority=recipe.multi_label and bool(np.isfinite(data.priority).any()),
        calibration=calibration,
        held_out_f1=model.held_out_f1,
        location_tags=TAGS if network.auxiliary else [],
    )
    if recipe.embedding == "tuned" and isinstance(network.encoder, Transformer):
        manifest.encoder_config = network.encoder.model.config.to_diff_dict()

    fingerprints = np.array([example.fingerprint for example in data.examples], np.uint64)
    if recipe.encoder == BUNDLED_ENCODER:
        fingerprints = np.union1d(
            fingerprints, Manifest.read(BUNDLED_DIRECTORY).load_fingerprints(BUNDLED_DIRECTORY)
        )
    np.save(buffer := BytesIO(), np.unique(fingerprints))
    files = {
        WEIGHTS_FILE: network.serialize_weights(),
        TOKENIZER_FILE: model.tokenizer.to_str().encode(),
        FINGERPRINTS_FILE: buffer.getvalue(),
    }
    if model.concepts:
        files[CONCEPTS_FILE] = orjson.dumps([model.concepts[label.path] for label in model.taxonomy.labels])
    if recipe.has_graph:
        from tocsin.model.training.export import export_graph  # the exporter takes seconds to import

        sample = encode_first_windows(
            model.tokenizer, data.texts[:: max(1, len(data) // QUANTIZATION_SAMPLE_SIZE)], recipe
        )
        files[GRAPH_FILE] = export_graph(Network.deserialize(files[WEIGHTS_FILE], manifest), sample)

    manifest.checksums = {file: compute_checksum(content) for file, content in files.items()}
    output_directory.mkdir(parents=True, exist_ok=True)
    for file, content in files.items():
        (output_directory / file).write_bytes(content)
    manifest.write(output_directory, output_directory.resolve().name)
