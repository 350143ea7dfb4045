import json

import numpy as np
import pytest
import torch

from tests.support.commands import ROOT, parse_json_lines, run_tocsin
from tocsin.model import Classifier
from tocsin.model.datasets.examples import Dataset, Example
from tocsin.model.manifest import CONCEPTS_FILE, MANIFEST_FILE, WEIGHTS_FILE, shift_thresholds, sigmoid
from tocsin.model.training.calibration import fit_calibration
from tocsin.model.training.checkpoint import Checkpoint
from tocsin.model.training.fitting import Fitter, train_model
from tocsin.model.training.initialization import initialize_model
from tocsin.model.training.recipes import RECIPES, build_recipe
from tocsin.model.training.trainer import Trainer
from tocsin.schemas.errors import TocsinError

POSTS_FILE, TAXONOMY_FILE = ROOT / "examples" / "posts.csv", ROOT / "examples" / "taxonomy.yaml"


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in RECIPES if name != "default"])
def test_every_recipe_writes_a_loadable_model_directory(name, tiny, own_data, tmp_path):
    dataset, taxonomy = own_data
    train_model(
        dataset[dataset.targets[:, taxonomy.types.index("Shelter")] == 0], taxonomy, tiny(name), tmp_path
    )
    assert {path.name for path in tmp_path.iterdir()} - {CONCEPTS_FILE} == {
        MANIFEST_FILE,
        WEIGHTS_FILE,
        "tokenizer.json",
        "learnt.npy",
    }
    nonempty, empty = Classifier.load(tmp_path).predict(["send a boat", ""], explain=True)
    for prediction in nonempty, empty:
        assert sum(prediction.scores.values()) == pytest.approx(1, abs=0.001)
        assert prediction.scores["Shelter"] > 0, "a type with no examples is still scored"
        assert [prediction.scores[name] for name in prediction.types] == [max(prediction.scores.values())]
        assert prediction.actionable == (prediction.intent == "Need")
        assert prediction.priority is None
    if RECIPES[name].label_vector != "none":
        assert nonempty.evidence[nonempty.type], "evidence must not depend on the sign of the attention"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["two-step", "non-le", "cled"])
def test_heads_fit_their_training_set(name, tiny, own_data, tmp_path):
    dataset, taxonomy = own_data
    train_model(
        dataset, taxonomy, tiny(name, epochs=40, folds=0, dropout=0, hidden=16, learning_rate=0.01), tmp_path
    )
    predictions = Classifier.load(tmp_path).predict(dataset.texts)
    pairs = zip(predictions, dataset.examples, strict=True)
    assert np.mean([prediction.type in example.labels for prediction, example in pairs]) > 0.9


@pytest.mark.slow
def test_type_with_no_examples_is_learned_from_its_description(own_data, tmp_path):
    dataset, taxonomy = own_data
    dataset = dataset[dataset.targets[:, taxonomy.types.index("Shelter")] == 0]
    fitter = Fitter(taxonomy, RECIPES["default"], tmp_path, torch.device("cpu"))
    texts = ["the hall is open for anyone who needs a warm place to sleep", "what a match that was"]
    test_dataset = Dataset.from_examples([Example("", text, ()) for text in texts], taxonomy)
    logits, _ = fitter.compute_outputs(fitter.fit(dataset, ""), test_dataset)
    shelter_logits = logits[:, taxonomy.types.index("Shelter")]
    assert shelter_logits[0] >= np.sort(logits[0])[-2], "it is one of the two best types"
    assert shelter_logits[0] > shelter_logits[1]
    assert taxonomy.types[logits[1].argmax()] == "Chatter"


@pytest.mark.slow
def test_member_gets_no_gradient_from_its_held_out_fold(tiny, own_data):
    model = initialize_model(*own_data, tiny("two-step"), torch.device("cpu"))
    trainer = Trainer(model, own_data[0])
    trainer.train_indexes = trainer.held_out[0].nonzero()[:, 0]
    trainer._run_epoch(0, "")
    gradient = model.network.head.read_text.input.grad
    assert not gradient[0].any()
    assert gradient[1].any()


@pytest.mark.slow
def test_interrupted_training_resumes_to_the_same_weights(tiny, own_data, tmp_path, monkeypatch, capsys):
    recipe, original_save = tiny("transfer", epochs=3), Checkpoint.save
    train_model(*own_data, recipe, tmp_path / "uninterrupted")

    def save_and_interrupt(checkpoint):
        original_save(checkpoint)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "save", save_and_interrupt)
        for _ in range(5):
            with pytest.raises(KeyboardInterrupt):
                train_model(*own_data, recipe, tmp_path / "resumed")
    train_model(*own_data, recipe, tmp_path / "resumed")
    train_model(*own_data, recipe.copy_with(seed=1), tmp_path / "other_seed")
    uninterrupted, resumed, other_seed = (
        (tmp_path / name / WEIGHTS_FILE).read_bytes() for name in ("uninterrupted", "resumed", "other_seed")
    )
    assert uninterrupted == resumed != other_seed
    assert "Training: resuming after epoch 2" in capsys.readouterr().err


@pytest.mark.slow
def test_word_vectors_are_read_from_a_glove_file(tiny, own_data, tmp_path):
    glove_file = tmp_path / "glove.txt"
    glove_file.write_text("boat 1 0 0 0\nwater 0 1 0 0\nunseen 0 0 1 0\n")
    train_model(*own_data, tiny("cled", encoder=str(glove_file)), tmp_path / "model")
    glove_file.unlink()
    in_corpus, in_glove_only, unknown = Classifier.load(tmp_path / "model").predict(
        ["boat", "unseen", "zebra"]
    )
    assert in_corpus.scores != in_glove_only.scores != unknown.scores


@pytest.mark.slow
def test_corrupt_or_newer_model_directory_is_rejected(tiny, own_data, tmp_path):
    train_model(*own_data, tiny("non-le"), tmp_path)
    (tmp_path / WEIGHTS_FILE).write_bytes((tmp_path / WEIGHTS_FILE).read_bytes()[:-9])
    with pytest.raises(TocsinError, match=r"weights\.safetensors is missing or damaged"):
        Classifier.load(tmp_path)
    (tmp_path / MANIFEST_FILE).write_text('{"format": 99}')
    with pytest.raises(TocsinError, match="format 99"):
        Classifier.load(tmp_path)


def test_calibration_corrects_overconfidence():
    rng = np.random.default_rng(0)
    true_logits = rng.normal(-2, 1.5, (20_000, 1))
    targets = (rng.random(true_logits.shape) < sigmoid(true_logits)).astype(np.float32)
    dataset = Dataset([Example("", "", ())] * len(true_logits), targets, np.full(len(true_logits), np.nan))
    calibration = fit_calibration(2 * true_logits + 3, dataset)
    assert np.abs(calibration.compute_scores(2 * true_logits + 3) - sigmoid(true_logits)).max() < 0.03
    assert shift_thresholds([0.5], 1) == pytest.approx([1 / 3])
    assert shift_thresholds([0.5], -1) == pytest.approx([2 / 3])


@pytest.mark.parametrize(
    ("name", "setting", "message"),
    [
        ("bert", "seed=1", "no recipe"),
        ("cled", "size=1", "no setting"),
        ("cled", "epochs=x", "epochs"),
        ("cled", "members=2", "one member"),
    ],
)
def test_invalid_recipe_error_names_the_cause(name, setting, message):
    with pytest.raises(ValueError, match=message):
        build_recipe(name, [setting])


@pytest.mark.slow
def test_model_with_a_custom_taxonomy_trains_classifies_replays_and_evaluates(tmp_path):
    model_directory = tmp_path / "valley"
    result = run_tocsin("train", POSTS_FILE, "--taxonomy", TAXONOMY_FILE, "--out", model_directory)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr

    texts = "we are stuck on the roof, send a boat\nhalf price shoes this week\n"
    rescue, advert = parse_json_lines(run_tocsin("classify", "--model", model_directory, input=texts).stdout)
    assert (rescue["intent"], rescue["actionable"], advert["type"]) == ("Need", True, "Chatter")
    assert rescue["priority"] > advert["priority"]
    assert rescue["model"].startswith("valley@")
    assert (
        run_tocsin(
            "replay", "-", "--model", model_directory, "--out", tmp_path / "out", input=texts
        ).returncode
        == 0
    )
    assert rescue["key"] in (tmp_path / "out" / "topics" / "need.jsonl").read_text()

    result = run_tocsin("evaluate", POSTS_FILE, "--model", model_directory)
    assert result.returncode == 1
    assert "trained on 21 of these 21 posts" in result.stderr
    result = run_tocsin("evaluate", POSTS_FILE, "--model", model_directory, "--allow-overlap", "--json")
    assert json.loads(result.stdout)["overall_accuracy"] > 0.8


@pytest.mark.slow
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "text,label\nhelp,Rescue\nboat,Resque\n",
            "posts.csv:3: label 'Resque' is not in the taxonomy; did you mean Rescue?",
        ),
        ("text,label\nhelp,Need\n", "posts.csv:2: label 'Need' is not a leaf"),
        ("text,label\nhelp,\n", "posts.csv:2: no label"),
        ("text,label,priority\nhelp,Rescue,soon\n", "posts.csv:2: invalid priority 'soon'"),
        ("text,label\n", "posts.csv:1: the file contains no examples"),
        ("", "posts.csv:1: the file contains no examples"),
        ("text,label\nhelp,Rescue\n", "at least"),
    ],
)
def test_invalid_training_data_error_names_the_line(content, message, tmp_path):
    (tmp_path / "posts.csv").write_text(content)
    result = run_tocsin(
        "train", tmp_path / "posts.csv", "--taxonomy", TAXONOMY_FILE, "--out", tmp_path / "model"
    )
    assert result.returncode == 1
    assert message in result.stderr
    assert result.stderr.count("\n") == 1
    assert not (tmp_path / "model").exists()


@pytest.mark.slow
def test_default_recipe_without_label_vectors_trains_and_serves_from_its_graph(tiny, own_data, tmp_path):
    train_model(*own_data, tiny("default", label_vector="none", epochs=1), tmp_path)
    first, second = Classifier.load(tmp_path, "cpu").predict(["send a boat", "nice shoes"], explain=True)
    assert first.scores != second.scores
    assert first.evidence == {name: [] for name in first.types}
