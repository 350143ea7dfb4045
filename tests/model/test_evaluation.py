import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score

from tests.support.commands import run_tocsin
from tocsin.model import Classifier
from tocsin.model.datasets.examples import Example
from tocsin.model.datasets.labeled_files import LabeledData
from tocsin.model.datasets.runs import build_run
from tocsin.model.evaluation.attention_plots import write_attention_plots
from tocsin.model.evaluation.evaluator import evaluate_model, evaluate_run_file
from tocsin.model.evaluation.metrics import (
    compute_bootstrap_intervals,
    compute_metrics,
    compute_ndcg,
    flatten_metrics,
)
from tocsin.model.evaluation.report import write_report
from tocsin.model.manifest import BUNDLED_DIRECTORY, Manifest
from tocsin.model.training.fitting import train_model
from tocsin.schemas import trecis_types
from tocsin.schemas.errors import TocsinError
from tocsin.schemas.taxonomy import Taxonomy

PUBLISHED_METRICS = {
    "myrun1": [0.2077, 0.0826, 0.0809, 0.8866, 0.1810, 0.8881, 0.3007, 0.1790, 0.0728],
    "myrun2": [0.2076, 0.0829, 0.0870, 0.8881, 0.2076, 0.5957, 0.3079, 0.1986, 0.0793],
}
TRECIS_TAXONOMY = Taxonomy.from_paths(tuple(name.split("-")) for name in trecis_types.CURRENT_TYPES)
JUDGMENTS = [
    Example("1", "we are trapped, send a boat", ("Sentiment",), priority=1.0, event="flood"),
    Example("1", "we are trapped, send a boat", ("SearchAndRescue",), priority=0.75, event="flood"),
    Example("2", "Latest on the flood", ("ContinuingNews",), priority=0.25, event="flood"),
    Example("3", "we need rescue", ("SearchAndRescue", "Location"), priority=0.75, event="flood"),
]
TRECIS_RUN = 'T Q0 1 1 0.7 ["Request-SearchAndRescue"] r\n'
TRECIS_RUN += 'T\tQ0\t2\t2\t0.2\t["Report-News", "Request-SearchAndRescue"]\tr\n'
PATH_JUDGMENTS = [Example("1", "", ("Work > AcademicJournal",)), Example("2", "", ("agent > Brewery ",))]


@pytest.fixture
def evaluate_run(tmp_path):
    def evaluate_content(content, edition=None, examples=JUDGMENTS, taxonomy=None, encoding="utf-8"):
        labeled_data = LabeledData(examples)
        if taxonomy:
            labeled_data.taxonomy_file = tmp_path / "taxonomy.yaml"
            labeled_data.taxonomy_file.write_text(taxonomy)
        (tmp_path / "run").write_text(content, encoding)
        return evaluate_run_file(labeled_data, tmp_path / "run", edition)

    return evaluate_content


def build_examples(*labels):
    return [Example(str(number), "", (label,)) for number, label in enumerate(labels, 1)]


def format_path_run(*paths):
    return "\n".join(json.dumps({"id": number, "path": path}) for number, path in enumerate(paths, 1))


def build_prediction(types, priority):
    scores = dict.fromkeys(TRECIS_TAXONOMY.types, 0.0) | {
        name: 0.9 - rank / 10 for rank, name in enumerate(types)
    }
    return SimpleNamespace(type=types[0], types=types, scores=scores, priority=priority)


@pytest.mark.slow
@pytest.mark.parametrize("run_name", PUBLISHED_METRICS)
def test_metrics_of_two_real_runs_match_the_published_values(run_name, shared):
    directory = shared / "data" / "trecis"
    arguments = (
        directory / "labelled" / "2018-test.jsonl.gz",
        "--run",
        directory / "runs" / f"{run_name}.txt.gz",
    )
    metrics = json.loads(run_tocsin("evaluate", *arguments, "--edition", 2018, "--json").stdout)
    actual = [*metrics["multi_type"].values(), *metrics["any_type"].values(), metrics["priority_mse"]]
    assert actual == pytest.approx(PUBLISHED_METRICS[run_name], abs=0.0002)


def test_2019_uses_the_last_judgment_weighted_by_the_judgment_count(evaluate_run):
    metrics = compute_metrics(evaluate_run(TRECIS_RUN, 2019))
    rescue_f1 = 2 * 2 / (3 + 3)  # post 1 has weight 2; post 2 is a false positive; post 3 a false negative
    assert metrics["f1_actionable"] == pytest.approx(rescue_f1 / 6)
    assert metrics["f1_all"] == pytest.approx((rescue_f1 + 1) / 25)
    # After scaling, post 1 has priority 1, and the unanswered post 3 has 0.25.
    assert metrics["priority_mse_actionable"] == pytest.approx((2 * 0.25**2 + 0.5**2) / 3 / 6)


def test_2021_counts_a_post_once_with_all_its_labels_and_its_highest_priority(evaluate_run):
    metrics_2020, metrics_2021 = (
        compute_metrics(evaluate_run(TRECIS_RUN, edition)) for edition in (2020, 2021)
    )
    assert metrics_2021["f1_actionable"] == pytest.approx(2 * 1 / (2 + 2) / 6)
    # The rescue posts are predicted High and Low. In 2020 both are judged High, so F1 is 0.8 and 0.
    assert metrics_2020["priority_f1_actionable"] == pytest.approx(0.4 / 6)
    # In 2021 they are judged Critical and High, so both predictions are wrong.
    assert metrics_2021["priority_f1_actionable"] == 0


def test_2019_a_is_scored_without_location(evaluate_run):
    examples = [Example("2", "", ("News", "Location"), event="fireYMM2016")]
    assert compute_metrics(evaluate_run(TRECIS_RUN, 2019, examples))["f1_all"] == pytest.approx(1 / 24)


@given(st.integers(2, 300), st.integers(0, 99))
def test_ndcg_is_the_mean_over_ties(post_count, seed):
    gold, predicted = np.random.default_rng(seed).integers(4, size=(2, post_count))
    assert compute_ndcg(gold, predicted) == pytest.approx(
        ndcg_score([2 ** (gold + 1) - 1], [predicted], k=100)
    )


def test_paths_are_scored_level_by_level(evaluate_run):
    examples = build_examples("A > x", "A > y", "B > z", "B > z")
    judged = evaluate_run(format_path_run(["A", "x"], ["A", "x"], ["A", "z"]), None, examples)
    assert compute_metrics(judged)["level_accuracy"] == [0.5, 0.5]
    assert compute_metrics(judged)["overall_accuracy"] == 0.25
    assert compute_bootstrap_intervals(judged)["overall_accuracy"] == (0, 0.75)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "run",
    [
        '{"id": 1, "path": ["work ", "academic journal"]}\r\n{"id": " 2", "path": ["Agent", "ｂrewery."]}',
        '[\n  {"id": 1, "path": ["AcademicJournal"]},\n  {"id": 2,\n   "path": ["Brewery"]}\n]\n',
    ],
)
def test_path_matches_in_any_spelling_layout_and_encoding(run, encoding, evaluate_run):
    assert (
        compute_metrics(evaluate_run(run, None, PATH_JUDGMENTS, encoding=encoding))["overall_accuracy"] == 1
    )


def test_path_record_may_have_other_fields(evaluate_run):
    run = '{"id": 1, "tweet_id": "7", "path": ["Work", "AcademicJournal"]}'
    assert compute_metrics(evaluate_run(run, None, PATH_JUDGMENTS))["overall_accuracy"] == 0.5


def test_run_truncated_inside_a_character_reports_the_line(tmp_path):
    (tmp_path / "run").write_bytes((TRECIS_RUN + "T Q0").encode("utf-16")[:-1])
    with pytest.raises(TocsinError, match="run:3: invalid run record"):
        evaluate_run_file(LabeledData(JUDGMENTS), tmp_path / "run", 2019)


def test_judged_labels_that_differ_in_case_or_padding_are_one_class(evaluate_run):
    examples = build_examples("First aid", " first  AID ; Shelter")
    judged = evaluate_run('{"id": 1, "path": ["FIRST AID"]}{"id": 2, "path": ["First aid"]}', None, examples)
    assert judged.taxonomy.types == ["First aid", "Shelter"]
    assert compute_metrics(judged)["overall_accuracy"] == 1


@pytest.mark.parametrize("taxonomy", [None, "Firm: {Co-op: a, Coop: b, Co op: c}"])
@pytest.mark.parametrize(
    ("paths", "expected_accuracy"),
    [
        ([["Firm", "Co-op"], ["Firm", "Coop"], ["Firm", "Co op"]], 1),
        ([["firm", "CO-OP "], ["firm", " coop"], ["firm", "co op"]], 1),
        ([["Co-op"], ["coop"], ["Co op"]], 1),
        ([["Firm", "Coop"], ["Firm", "Co op"], ["Firm", "Co-op"]], 0),
    ],
)
def test_labels_that_differ_in_spaces_or_punctuation_are_distinct_classes(
    paths, expected_accuracy, taxonomy, evaluate_run
):
    examples = build_examples("Firm > Co-op", "Firm > Coop", "Firm > Co op")
    judged = evaluate_run(format_path_run(*paths), None, examples, taxonomy)
    assert judged.taxonomy.types == ["Co-op", "Coop", "Co op"]
    assert judged.gold.tolist() == np.eye(3, dtype=bool).tolist()
    assert compute_metrics(judged)["level_accuracy"] == [1, expected_accuracy]


def test_label_that_matches_two_classes_is_rejected(evaluate_run):
    with pytest.raises(TocsinError, match="run:1: label 'co_op' is ambiguous; write 'Co-op' or 'Coop'"):
        evaluate_run(format_path_run(["Firm", "co_op"]), None, build_examples("Firm > Co-op", "Firm > Coop"))


def test_unknown_run_label_is_an_error_only_with_an_explicit_taxonomy(evaluate_run):
    run = format_path_run(["Work", "AcademicJournal"], ["Agent", "Winery"])
    assert compute_metrics(evaluate_run(run, None, PATH_JUDGMENTS))["level_accuracy"] == [1, 0.5]
    with pytest.raises(TocsinError, match="run:2: taxonomy level 2 has no label 'Winery'"):
        evaluate_run(run, None, PATH_JUDGMENTS, "Work: {AcademicJournal: a}\nAgent: {Brewery: b}\n")


def test_path_deeper_than_the_inferred_taxonomy_is_rejected(evaluate_run):
    with pytest.raises(
        TocsinError, match=r"run:1: the path has 2 levels and the taxonomy has 1; .* --taxonomy"
    ):
        evaluate_run(format_path_run(["Work", "AcademicJournal"]), None, build_examples("AcademicJournal"))


def test_run_saved_by_a_spreadsheet_has_the_same_metrics(evaluate_run):
    quoted_run = (
        '"T"\t"Q0"\t"1"\t"1"\t"0,7"\t"[""Request-SearchAndRescue""]"\t"r"\n' + TRECIS_RUN.splitlines()[1]
    )
    assert compute_metrics(evaluate_run(quoted_run, 2019)) == compute_metrics(evaluate_run(TRECIS_RUN, 2019))


def test_unanswered_posts_are_counted_in_a_warning(evaluate_run, capsys):
    evaluate_run(TRECIS_RUN, 2019)
    assert "no answer for 1 of the 3 judged ids" in capsys.readouterr().err


@pytest.mark.parametrize(("priorities", "expected"), [([0.3, 0.4, 0.9], [0, 0.4, 0.9]), ([0.9], [0.9])])
def test_minimum_run_priority_becomes_0_if_below_medium(priorities, expected):
    examples = [Example(str(priority), "", ()) for priority in priorities]
    predictions = [build_prediction(["News"], priority) for priority in priorities]
    run = build_run(examples, predictions, TRECIS_TAXONOMY)
    assert [answer.priority for answer in run.values()] == expected


def test_metrics_are_reported_at_both_sets_of_thresholds(tmp_path):
    model_directory = shutil.copytree(BUNDLED_DIRECTORY, tmp_path / "model")
    manifest = Manifest.read(model_directory)
    manifest.calibration.f1_threshold = [1e-9] * len(manifest.taxonomy.types)  # every type passes
    manifest.write(model_directory, "model")
    (tmp_path / "posts.csv").write_text(
        "text,label\nhalf price shoes,Irrelevant\nwe need a boat now,SearchAndRescue\n"
    )
    arguments = "evaluate", tmp_path / "posts.csv", "--model", model_directory, "--edition", 2019
    metrics = json.loads(run_tocsin(*arguments, "--json").stdout)
    assert metrics["accuracy_all"] < 0.2
    assert metrics["serving"]["accuracy_all"] > 0.9
    assert "At the thresholds that classify, replay and worker use" in run_tocsin(*arguments).stdout


@pytest.mark.parametrize("edition", [2018, 2019, 2020, 2021, None])
def test_written_run_has_the_same_metrics_as_the_model(edition, tmp_path):
    predictions_by_text = {
        "we are trapped, send a boat": build_prediction(["SearchAndRescue", "Weather"], 0.7),
        "Latest on the flood": build_prediction(["News"], 0.3),
        "we need rescue": build_prediction(["Advice"], 0.9),
    }
    classifier = SimpleNamespace(
        taxonomy=TRECIS_TAXONOMY,
        manifest=SimpleNamespace(calibration=None),
        predict=lambda texts: [predictions_by_text[text] for text in texts],
    )
    result = evaluate_model(LabeledData(JUDGMENTS), classifier, edition)
    result.write_run(tmp_path / "run")
    expected = flatten_metrics(compute_metrics(result.judged))
    assert 0 < expected["any_type f1" if edition == 2018 else "f1_all"] < 1
    examples = JUDGMENTS
    if edition is None:  # a path run has one type per post, and no taxonomy of its own
        examples = [
            replace(example, labels=(" > ".join(TRECIS_TAXONOMY.paths_by_type[example.labels[0]]),))
            for example in result.examples
        ]
        del expected["f1_all"]
    if edition == 2020:  # its format has priority levels, not numbers
        del expected["priority_mse"], expected["priority_mse_actionable"], expected["priority_correlation"]
    actual = flatten_metrics(
        compute_metrics(evaluate_run_file(LabeledData(examples), tmp_path / "run", edition))
    )
    assert {name: actual[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("run", "message"),
    [
        ("T Q0 1 1 0.5 Report-News r\nT Q0 2 1\n", "run:2: invalid run record"),
        ("T Q0 1 1 0.5 Report-Gossip r\n", "Gossip is not a TREC-IS type"),
        ("T Q0 1 1 nan Report-News r\n", "invalid priority 'nan'"),
        ("T Q0 1 1 soon Report-News r\n", "invalid priority 'soon'"),
        ('{"tweet_id": "1"}\n', "missing field 'info_type_labels'"),
        ('{"id": "1", "path": []}\n', "must be a list of labels"),
        ('{"id": "1", "path": ["A"]}\n{"id": \n', "run:2: invalid run record"),
        ('{"id": "1", "path": ["A"]}\n', "contains label paths; omit --edition"),
        ("\n", "contains no answers"),
        ("T Q0 1.0 1 0.5 Report-News r\n", r"none of the judged ids \(it has '1\.0', and they include '1'"),
    ],
)
def test_invalid_run_error_names_the_cause(run, message, evaluate_run):
    with pytest.raises(TocsinError, match=message):
        evaluate_run(run, 2019)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "plot_count"), [("two-step", 2), ("cled", 4)])
def test_report_contains_tables_and_plots(name, plot_count, tiny, own_data, tmp_path):
    dataset, taxonomy = own_data
    train_model(dataset, taxonomy, tiny(name), tmp_path / "model")
    result = evaluate_model(LabeledData(dataset.examples), Classifier.load(tmp_path / "model"), None)
    write_attention_plots(tmp_path / "model", "costs $5 or $\\x, 助けて", "Rescue", tmp_path)
    write_report(result.judged, tmp_path)
    report = (tmp_path / "report.md").read_text()
    assert "| Need | Rescue | 5 |" in report
    assert report.count(".png)") == len(list(tmp_path.glob("*.png"))) == plot_count
