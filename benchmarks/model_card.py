"""The figures of docs/model.md, after `make model`: `python -m benchmarks.model_card DATA`."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import typer
from sklearn.metrics import average_precision_score

from benchmarks.locations import measure_span_f1
from tocsin.ingest.files import ReadOptions, read_rows
from tocsin.model import Classifier
from tocsin.model.datasets.corpora.base import GOODS, PRIORITY, RESCUE, TYPES, Sample, read_json_lines
from tocsin.model.datasets.corpora.haiti import read_haiti
from tocsin.model.datasets.corpora.idrisi import read_idrisi
from tocsin.model.datasets.corpora.invented import ALL_CLEAR, JOKE, read_invented
from tocsin.model.datasets.corpora.messages import read_messages
from tocsin.model.datasets.labeled_files import read_labeled_files
from tocsin.model.evaluation.evaluator import EvaluationResult, evaluate_model
from tocsin.model.evaluation.metrics import compute_bootstrap_intervals, compute_metrics, compute_type_metrics
from tocsin.model.evaluation.report import format_markdown_table
from tocsin.model.locations.spans import strip_markup
from tocsin.model.manifest import BUNDLED_DIRECTORY
from tocsin.model.text.cleaning import has_link
from tocsin.model.text.tokenization import WORD
from tocsin.model.training.bundle.splits import INVENTED_DIRECTORY
from tocsin.schemas.records import Prediction

SENSITIVITIES = (-2, -1, 0, 1, 2)
CALIBRATION_BINS = 10

type Row = list[str]


def predict_samples(classifier: Classifier, samples: Sequence[Sample]) -> list[Prediction]:
    return classifier.predict([strip_markup(sample.text) for sample in samples])


def get_actionable_share(predictions: Sequence[Prediction]) -> float:
    return float(np.mean([prediction.actionable for prediction in predictions]))


def get_priorities(predictions: Sequence[Prediction]) -> np.ndarray:
    return np.array([prediction.priority for prediction in predictions])


def read_rescue_calls(data: Path) -> list[Sample]:
    samples = [*read_idrisi(data, "en", "train"), *read_idrisi(data, "en", "test")]
    return [sample for sample in samples if sample.targets.get(PRIORITY) == 1]


def read_trapped_reports(data: Path) -> list[Sample]:
    return [sample for sample in read_haiti(data) if sample.targets.get(RESCUE)]


def evaluate_2019b(classifier: Classifier, data: Path) -> EvaluationResult:
    path = data / "trecis" / "labelled" / "2019B-test.jsonl.gz"
    return evaluate_model(read_labeled_files([path], ReadOptions()), classifier, 2019)


def iter_message_rows(classifier: Classifier, data: Path) -> Iterator[Row]:
    """A request's score is the higher of SearchAndRescue and GoodsServices."""
    samples = list(read_messages(data, "test"))
    versions = {
        "in English": [sample for sample in samples if not sample.english],
        "as sent": list({sample.id: sample for sample in samples}.values()),
    }
    for name, version in versions.items():
        predictions = predict_samples(classifier, version)
        is_request = np.array([sample.targets[GOODS] == 1 for sample in version])
        actionable = np.array([prediction.actionable for prediction in predictions])
        scores = [max(prediction.scores[RESCUE], prediction.scores[GOODS]) for prediction in predictions]
        yield [f"Messages {name}: request AP", f"{average_precision_score(is_request, scores):.3f}"]
        shares = f"{actionable[is_request].mean():.1%}; {actionable[~is_request].mean():.1%}"
        yield [f"Messages {name}: requests; others that are actionable", shares]


def iter_emergency_rows(classifier: Classifier, data: Path, feed: Sequence[Prediction]) -> Iterator[Row]:
    trapped = predict_samples(classifier, read_trapped_reports(data))
    yield [f"{len(trapped)} reports of trapped people: actionable", f"{get_actionable_share(trapped):.1%}"]
    calls = predict_samples(classifier, read_rescue_calls(data))
    counts = (
        sum(RESCUE in call.types for call in calls),
        sum(call.type == RESCUE for call in calls),
        (get_priorities(calls) > np.quantile(get_priorities(feed), 0.99)).sum(),
    )
    yield [f"{len(calls)} rescue calls: typed; first type; above 99% of 2019-B", "{}; {}; {}".format(*counts)]
    rows = list(read_json_lines(data / "pleas" / "italy-damage.jsonl.gz"))
    priorities = get_priorities(classifier.predict([row["text"] for row in rows]))
    precision = average_precision_score([row["class"] == "damage" for row in rows], priorities)
    yield ["Italian damage reports: AP of priority", f"{precision:.3f}"]


def iter_2019b_rows(result: EvaluationResult, feed: Sequence[Prediction]) -> Iterator[Row]:
    judged = result.judged
    metrics, intervals = compute_metrics(judged), compute_bootstrap_intervals(judged)
    for name in "f1_all", "f1_actionable", "priority_mse", "priority_correlation":
        yield [f"2019-B {name}", "{:.3f} ({:.3f} to {:.3f})".format(metrics[name], *intervals[name])]
    served = compute_metrics(result.judged_as_served or judged)
    yield ["2019-B F1 as served: all; actionable", f"{served['f1_all']:.3f}; {served['f1_actionable']:.3f}"]
    paths = judged.taxonomy.paths_by_type
    has_gold_intents = [
        set(prediction.intents) == {paths[name][0] for name in example.labels}
        for example, prediction in zip(result.examples, feed, strict=True)
    ]
    is_urgent = [(example.priority or 0) >= 0.75 for example in result.examples]
    yield ["2019-B types a post", f"{np.mean([len(prediction.types) for prediction in feed]):.2f}"]
    yield ["2019-B posts with exactly the assessors' intents", f"{np.mean(has_gold_intents):.1%}"]
    yield ["2019-B actionable", f"{get_actionable_share(feed):.1%}"]
    yield ["2019-B AP of priority", f"{average_precision_score(is_urgent, get_priorities(feed)):.3f}"]


def iter_invented_rows(classifier: Classifier) -> Iterator[Row]:
    texts_by_kind = defaultdict(list)
    for _, row in read_rows(Path(__file__).with_name("invented_posts.csv"), ReadOptions()):
        texts_by_kind[row["kind"]].append(row["text"])
    for kind, texts in texts_by_kind.items():
        yield [
            f"Invented English, {kind}: actionable",
            f"{get_actionable_share(classifier.predict(texts)):.0%}",
        ]
    samples = list(read_invented(INVENTED_DIRECTORY / "test"))
    for label in RESCUE, GOODS, ALL_CLEAR, JOKE:
        predictions = predict_samples(classifier, [sample for sample in samples if sample.targets.get(label)])
        yield [
            f"Invented, 18 languages, {label} ({len(predictions)})",
            f"{get_actionable_share(predictions):.1%}",
        ]


def iter_language_rows(classifier: Classifier) -> Iterator[Row]:
    samples = list(read_invented(INVENTED_DIRECTORY / "test"))
    for lang in dict.fromkeys(sample.lang for sample in samples):
        cells = []
        for labels in (RESCUE,), (ALL_CLEAR, JOKE):
            group = [s for s in samples if s.lang == lang and any(map(s.targets.get, labels))]
            cells.append(f"{sum(p.actionable for p in predict_samples(classifier, group))} of {len(group)}")
        yield [str(lang), *cells]


def iter_type_rows(result: EvaluationResult) -> Iterator[Row]:
    judged, precisions = result.judged, []
    at_f1, served = map(compute_type_metrics, (judged, result.judged_as_served or judged))
    for column, name in enumerate(TYPES):
        scores = np.array([prediction.scores[name] for prediction in result.predictions])
        gold = np.array([name in example.labels for example in result.examples])
        bins = np.minimum((scores * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
        calibration_error = np.abs(np.bincount(bins, scores - gold)).sum() / len(scores)
        precisions.append(average_precision_score(gold, scores))
        values = precisions[-1], at_f1["f1"][column], served["precision"][column], served["recall"][column]
        yield [name, f"{gold.sum():,}", *(f"{value:.2f}" for value in (*values, calibration_error))]
    yield ["Mean", "", f"{np.mean(precisions):.3f}", "", "", "", ""]


def iter_sensitivity_rows(directory: Path, data: Path, result: EvaluationResult) -> Iterator[Row]:
    requests = [
        sample for sample in read_messages(data, "test") if sample.targets[GOODS] and not sample.english
    ]
    groups = [[s.text for s in group] for group in (requests, read_trapped_reports(data))]
    groups.append([example.text for example in result.examples if example.priority == 1])
    groups.append([example.text for example in result.examples])
    for sensitivity in SENSITIVITIES:
        classifier = Classifier.load(directory, "cpu", sensitivity)
        yield [
            str(sensitivity),
            *(f"{get_actionable_share(classifier.predict(texts)):.1%}" for texts in groups),
        ]


def measure_evidence(classifier: Classifier, texts: list[str]) -> Row:
    """Return the drop in the first type's score without its evidence, and without as many random words."""
    rng, drops = random.Random(0), []
    predictions = classifier.predict(texts, explain=True)
    for use_evidence in True, False:
        shortened_texts = []
        for text, prediction in zip(texts, predictions, strict=True):
            assert prediction.evidence is not None
            spans = [(word.start, word.end) for word in prediction.evidence[prediction.type]]
            if not use_evidence:
                words = [word.span() for word in WORD.finditer(prediction.clean_text)]
                spans = rng.sample(words, min(len(spans), len(words)))
            shortened = prediction.clean_text
            for start, end in sorted(spans, reverse=True):
                shortened = shortened[:start] + shortened[end:]
            shortened_texts.append(shortened + " http://example.org" * has_link(text))
        pairs = zip(predictions, classifier.predict(shortened_texts), strict=True)
        drops.append(
            np.mean([before.scores[before.type] - after.scores[before.type] for before, after in pairs])
        )
    return ["Score drop without evidence; without random words", "{:.3f}; {:.3f}".format(*drops)]


def print_model_card(
    data: Path, stand_in: Path = Path("runs/bundle/stand_in"), bundled: Path = BUNDLED_DIRECTORY
) -> None:
    def print_table(header: Row, rows: Iterator[Row] | list[Row]) -> None:
        print(format_markdown_table(header, rows), end="\n\n", flush=True)

    classifier, bundled_classifier = Classifier.load(stand_in, "cpu"), Classifier.load(bundled, "cpu")
    result = evaluate_2019b(classifier, data)
    texts = [example.text for example in result.examples]
    feed = classifier.predict(texts)
    rows = [*iter_emergency_rows(classifier, data, feed), *iter_2019b_rows(result, feed)]
    print_table(["Stand-in", "Value"], [*rows, measure_evidence(classifier, texts)])
    rows = [*iter_message_rows(bundled_classifier, data), *iter_invented_rows(bundled_classifier)]
    for lang in "en", "ar":
        rows.append([f"Span F1, {lang}", f"{measure_span_f1(bundled, read_idrisi(data, lang, 'test')):.3f}"])
    print_table(["Bundled model", "Value"], rows)
    print_table(["Language", "Rescue calls", "All-clears and jokes"], iter_language_rows(bundled_classifier))
    print_table(
        ["Type", "Posts", "AP", "F1", "Precision", "Recall", "Calibration error"], iter_type_rows(result)
    )
    header = ["Sensitivity", "Requests", "Trapped people", "2019-B Critical", "All of 2019-B"]
    print_table(header, iter_sensitivity_rows(stand_in, data, result))


if __name__ == "__main__":
    typer.run(print_model_card)
