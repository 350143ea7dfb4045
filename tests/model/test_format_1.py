"""Model directories written by release 8afc261 load, and give the scores that it gave.

format_1/generate.py wrote the directories and expected.json. They must not be regenerated with newer code.
"""

import json
import subprocess
from pathlib import Path

import pytest
import torch

from tests.support.commands import ROOT
from tocsin.model import Classifier
from tocsin.model.evaluation.attention_plots import write_attention_plots
from tocsin.model.evaluation.evaluator import check_training_overlap
from tocsin.model.manifest import Manifest
from tocsin.model.nn.network import Network
from tocsin.model.runtime.torch_runtime import TorchRuntime
from tocsin.schemas.errors import TocsinError

RELEASE = "8afc261"
BUNDLED_FILES = "model.json", "tokenizer.json", "weights.safetensors", "graph.onnx", "learnt.npy"
FIXTURE_DIRECTORY = Path(__file__).with_name("format_1")
EXPECTED = json.loads((FIXTURE_DIRECTORY / "expected.json").read_text("utf-8"))
RECIPE_NAMES = "default", "two-step", "cled"
# On another processor, float error can move an int8 activation to the adjacent quantization step.
TOLERANCES = {"torch": 0.0005, "onnx": 0.005}


@pytest.fixture(autouse=True)
def working_directory(monkeypatch):
    """The two-step model refers to its frozen encoder by a relative path."""
    monkeypatch.chdir(FIXTURE_DIRECTORY)


@pytest.fixture(scope="module")
def release_bundled_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("bundled")
    for name in BUNDLED_FILES:
        command = ["git", "show", f"{RELEASE}:model/bundled/{name}"]
        result = subprocess.run(command, cwd=ROOT, capture_output=True)
        if result.returncode:
            pytest.skip(f"needs commit {RELEASE} in the git history: {result.stderr.decode().strip()}")
        (directory / name).write_bytes(result.stdout)
    return directory


def load_torch_classifier(directory):
    """Use weights.safetensors, although Classifier.load on a CPU would use graph.onnx."""
    manifest = Manifest.read(directory)
    runtime = TorchRuntime(Network.load(directory, manifest), torch.device("cpu"))
    return Classifier(manifest, manifest.load_tokenizer(directory), runtime, sensitivity=0, cache_size=0)


def assert_predictions_match_release(classifier, model_name, runtime_name):
    predictions, tolerance = classifier.predict(EXPECTED["texts"]), TOLERANCES[runtime_name]
    expected = EXPECTED["predictions"][model_name][runtime_name]
    assert [(prediction.scores, prediction.priority) for prediction in predictions] == [
        (pytest.approx(record["scores"], abs=tolerance), pytest.approx(record["priority"], abs=tolerance))
        for record in expected
    ]


@pytest.mark.parametrize(
    ("name", "runtime_name"), [("default", "onnx"), ("two-step", "torch"), ("cled", "torch")]
)
def test_trained_model_gives_the_release_scores(name, runtime_name):
    assert_predictions_match_release(Classifier.load(FIXTURE_DIRECTORY / name, "cpu"), name, runtime_name)


def test_default_recipe_torch_weights_give_the_release_scores():
    assert_predictions_match_release(load_torch_classifier(FIXTURE_DIRECTORY / "default"), "default", "torch")


@pytest.mark.parametrize("name", RECIPE_NAMES)
def test_taxonomy_and_training_fingerprints_load(name, own_data):
    dataset, taxonomy = own_data
    assert Manifest.read(FIXTURE_DIRECTORY / name).taxonomy.labels == taxonomy.labels
    with pytest.raises(TocsinError, match="trained on 21 of these 21 posts"):
        check_training_overlap(FIXTURE_DIRECTORY / name, dataset.examples)


@pytest.mark.slow
def test_cled_concepts_load_for_the_routing_plots(tmp_path):
    write_attention_plots(FIXTURE_DIRECTORY / "cled", "send a boat", "Rescue", tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"attention.png", "routing.png", "concepts.png"}


@pytest.mark.slow
def test_release_bundled_graph_gives_the_release_scores(release_bundled_directory):
    assert_predictions_match_release(Classifier.load(release_bundled_directory, "cpu"), "bundled", "onnx")


@pytest.mark.slow
def test_release_bundled_torch_weights_give_the_release_scores(release_bundled_directory):
    assert_predictions_match_release(load_torch_classifier(release_bundled_directory), "bundled", "torch")
