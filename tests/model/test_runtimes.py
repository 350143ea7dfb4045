import numpy as np
import onnx
import pytest
import torch

from tests.support.commands import SAMPLE, parse_json_lines, run_tocsin
from tocsin.ingest.files import ReadOptions
from tocsin.model import Classifier
from tocsin.model.datasets.labeled_files import read_labeled_files
from tocsin.model.evaluation.evaluator import evaluate_model
from tocsin.model.evaluation.metrics import compute_metrics
from tocsin.model.manifest import BUNDLED_DIRECTORY, GRAPH_FILE, Manifest
from tocsin.model.nn.network import Network
from tocsin.model.runtime.torch_runtime import TorchRuntime
from tocsin.model.training.fitting import train_model

TEXTS = [tweet["text"] for tweet in parse_json_lines(SAMPLE.read_text("utf-8"))]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def load_torch_classifier():
    """The bundled model in float32, and its runtime."""
    manifest = Manifest.read(BUNDLED_DIRECTORY)
    runtime = TorchRuntime(Network.load(BUNDLED_DIRECTORY, manifest), torch.device("cpu"))
    return Classifier(
        manifest, manifest.load_tokenizer(BUNDLED_DIRECTORY), runtime, sensitivity=0, cache_size=0
    ), runtime


def compute_scores(classifier):
    return np.array([list(prediction.scores.values()) for prediction in classifier.predict(TEXTS)])


def test_the_graph_follows_the_torch_model(bundled):
    assert np.abs(compute_scores(bundled) - compute_scores(load_torch_classifier()[0])).mean() < 0.003


@pytest.mark.slow
def test_the_graph_agrees_with_the_torch_model_on_2019_b(bundled, shared):
    labelled = read_labeled_files(
        [shared / "data" / "trecis" / "labelled" / "2019B-test.jsonl.gz"], ReadOptions()
    )
    fast, exact = (
        evaluate_model(labelled, classifier, 2019) for classifier in (bundled, load_torch_classifier()[0])
    )
    for metric in "f1_all", "f1_actionable":
        assert compute_metrics(fast.judged)[metric] == pytest.approx(
            compute_metrics(exact.judged)[metric], abs=0.005
        )
    assert (
        np.mean([a.type == b.type for a, b in zip(fast.predictions, exact.predictions, strict=True)]) >= 0.97
    )


def test_no_product_can_saturate_without_vnni_and_no_scale_comes_from_the_batch():
    graph = onnx.load(BUNDLED_DIRECTORY / GRAPH_FILE).graph
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    products = [node for node in graph.node if node.op_type == "MatMulIntegerToFloat"]
    assert products
    for node in products:
        assert 2 * 255 * np.abs(constants[node.input[1]].astype(int)).max() < 2**15
        assert node.input[2] in constants


def test_out_of_memory_halves_the_batch_and_carries_on():
    classifier, runtime = load_torch_classifier()
    expected, module = compute_scores(classifier), runtime.module

    def run_on_small_device(ids, mask):
        if ids.numel() > 150:
            raise torch.OutOfMemoryError
        return module(ids, mask)

    runtime.module = run_on_small_device
    assert compute_scores(classifier) == pytest.approx(expected, abs=0.001)
    assert runtime.batch_tokens <= 150


def test_rows_added_to_fill_a_graphs_shape_change_nothing():
    classifier, runtime = load_torch_classifier()
    expected, row_counts = compute_scores(classifier), set()

    def replay_graph(ids, mask):
        row_counts.add(len(ids))
        return runtime.module(ids, mask)

    runtime.graphs = replay_graph
    assert compute_scores(classifier) == pytest.approx(expected, abs=0.001)
    assert row_counts and row_counts <= {2**n for n in range(10)}


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_asking_for_a_missing_gpu_stops():
    process = run_tocsin("classify", "--text", "help", "--device", "cuda")
    assert (process.returncode, process.stdout) == (1, "")
    assert "no usable GPU" in process.stderr


@needs_gpu
def test_the_gpu_agrees_with_the_cpu_on_first_and_replayed_graphs():
    gpu, expected = Classifier.load(device="cuda", cache_size=0), compute_scores(load_torch_classifier()[0])
    for _ in range(2):
        assert compute_scores(gpu) == pytest.approx(expected, abs=0.02)


@needs_gpu
@pytest.mark.parametrize("name", ["default", "two-step", "cled"])
def test_a_model_trained_on_the_gpu_serves_on_both(name, tiny, own_data, tmp_path):
    train_model(*own_data, tiny(name), tmp_path, "cuda")
    assert compute_scores(Classifier.load(tmp_path, "cuda")) == pytest.approx(
        compute_scores(Classifier.load(tmp_path, "cpu")), abs=0.05
    )
