"""The bundled model, on invented posts that are not in its training data."""

import re
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.commands import SAMPLE, parse_json_lines
from tocsin.model import Classifier
from tocsin.model.datasets.corpora.base import GOODS, RESCUE
from tocsin.model.datasets.corpora.invented import ALL_CLEAR, JOKE, read_invented
from tocsin.model.locations.spans import MARKUP, strip_markup
from tocsin.model.manifest import BUNDLED_DIRECTORY
from tocsin.model.training.bundle.splits import INVENTED_DIRECTORY

SAMPLE_TEXTS = [tweet["text"] for tweet in parse_json_lines(SAMPLE.read_text("utf-8"))]
URGENT_TEXTS = {
    "SearchAndRescue": "Me and my boys are trapped on the roof in {place}, the flood is at the gutters",
    "GoodsServices": "My mother needs insulin today, we are cut off in {place} and she has none left",
    "MovePeople": "Evacuation order issued for {place}: everyone west of the railway has to go right now",
    "ServiceAvailable": "A shelter is open at the {place} town hall with beds and soup for flood victims",
}
ROUTINE_TEXTS = [
    "Thoughts and prayers for the people of {place} this evening",
    "Big discounts on garden furniture at our {place} showroom, order online",
    "Full time: {place} United 2, Rovers 0",
]
TYPOS = {
    "trapped": "traped",
    "flood": "flod",
    "insulin": "insuln",
    "today": "todya",
    "Evacuation": "Evacuaton",
    "shelter": "sheltr",
}
SPELLINGS = {
    "plain": lambda text: text.format(place="Houston"),
    "unseen place": lambda text: text.format(place="Quibbenthorpe"),
    "capitals": lambda text: text.format(place="Houston").upper(),
    "typos": lambda text: " ".join(TYPOS.get(word, word) for word in text.format(place="Houston").split()),
}


def normalize_text(marked_text):
    """Without locations, case or punctuation, since training varies those."""
    return re.sub(r"\W|\d", "", MARKUP.sub("", marked_text.replace("{place}", ""))).casefold()


@pytest.fixture(scope="module")
def training_texts():
    sets = [path for path in INVENTED_DIRECTORY.glob("*/") if path.name != "test"]
    return {normalize_text(sample.text) for path in sets for sample in read_invented(path)}


@pytest.fixture(scope="module")
def held_out(bundled, training_texts):
    """Predictions for the test set, by label and then by language."""
    samples = read_invented(INVENTED_DIRECTORY / "test")
    samples = [sample for sample in samples if normalize_text(sample.text) not in training_texts]
    groups = defaultdict(lambda: defaultdict(list))
    predictions = bundled.predict([strip_markup(sample.text) for sample in samples])
    for sample, prediction in zip(samples, predictions, strict=True):
        for label in filter(sample.targets.get, (RESCUE, GOODS, ALL_CLEAR, JOKE, "News")):
            groups[label][sample.lang].append(prediction)
    return groups


def merge_languages(groups):
    return [prediction for group in groups.values() for prediction in group]


def test_the_sentences_of_this_module_are_not_training_data(training_texts):
    assert len(training_texts) > 10_000
    assert training_texts.isdisjoint(map(normalize_text, [*URGENT_TEXTS.values(), *ROUTINE_TEXTS]))


def test_rescue_calls_are_found_in_every_language(held_out, bundled):
    assert sorted(held_out[RESCUE]) == bundled.manifest.languages
    assert len(bundled.manifest.languages) == 18
    for lang, calls in held_out[RESCUE].items():
        assert np.mean([call.actionable for call in calls]) >= 0.9, lang
    assert np.mean([RESCUE in call.types for call in merge_languages(held_out[RESCUE])]) >= 0.95


def test_requests_for_goods_are_actionable(held_out):
    assert np.mean([request.actionable for request in merge_languages(held_out[GOODS])]) >= 0.9


@pytest.mark.parametrize("label", [ALL_CLEAR, JOKE])
def test_most_look_alikes_are_not_actionable(label, held_out):
    assert np.mean([post.actionable for post in merge_languages(held_out[label])]) <= 0.25


def test_rescue_calls_outrank_news(held_out):
    calls, news = ([post.priority for post in merge_languages(held_out[label])] for label in (RESCUE, "News"))
    assert np.median(calls) > np.quantile(news, 0.95)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_plain_cases_survive_changes_of_spelling(spelling, bundled):
    urgent, routine = (
        bundled.predict(list(map(SPELLINGS[spelling], texts)))
        for texts in (URGENT_TEXTS.values(), ROUTINE_TEXTS)
    )
    assert min(post.priority for post in urgent) > max(post.priority for post in routine)
    for name, prediction in zip(URGENT_TEXTS, urgent, strict=True):
        assert name in prediction.types
        assert prediction.actionable
    assert not any(post.actionable for post in routine)
    assert not any(post.review for post in urgent + routine)


@pytest.mark.parametrize("sentence_count", [3, 22, 30])  # varies the request's position in its window
def test_a_request_at_the_end_of_a_long_post_is_found(sentence_count, bundled):
    text = "It has been a long week and the garden has never looked better. " * sentence_count
    routine, request = bundled.predict(
        [text, text + "Now we are trapped upstairs, please send a rescue boat!"], explain=True
    )
    assert request.scores[RESCUE] > 0.5
    assert not routine.actionable
    assert request.evidence[RESCUE][0].start >= len(text)


@pytest.mark.parametrize("text", ["", "@ostrel_warden", "https://example.org/p"])
def test_a_post_without_text_is_not_actionable(text, bundled):
    assert not bundled.predict([text])[0].actionable


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It has been a long week and the garden has never looked better. " * 3, False),
        ("there is a shooter in the library", True),
        ("祖母が二階に取り残されていて水が迫っていますどうか救助をお願いします", True),
    ],
    ids=["repeated small talk", "short threat", "Japanese call"],
)
def test_short_and_repetitive_posts(text, expected, bundled):
    assert bundled.predict([text])[0].actionable == expected


@pytest.mark.parametrize(
    ("text", "max_word_length"),
    [
        ("祖母が二階に取り残されていて水が迫っていますどうか救助をお願いします", 6),
        ("我们一家四口被困在屋顶水还在涨请快来救我们", 4),
    ],
)
def test_evidence_words_are_short_in_scripts_without_spaces(text, max_word_length, bundled):
    (prediction,) = bundled.predict([text], explain=True)
    words = prediction.evidence[prediction.type]
    assert words
    assert all(len(word.word) <= max_word_length for word in words)


def test_evidence_words_keep_their_vowel_signs(bundled):
    text = "मेरी दादी छत पर फंसी हैं जल्दी नाव भेजिए"
    words = {word.word for word in bundled.predict([text], explain=True)[0].evidence[RESCUE]}
    assert words
    assert words <= set(text.split())


@settings(max_examples=60)
@given(st.text(st.characters() | st.sampled_from(" @#&;aA屋"), max_size=400))
def test_any_text_gets_a_complete_prediction(bundled, text):
    (prediction,) = bundled.predict([text], explain=True)
    assert list(prediction.scores) == bundled.taxonomy.types
    assert 0.25 <= prediction.priority <= 1
    assert list(prediction.evidence) == prediction.types
    for words in prediction.evidence.values():
        assert all(prediction.clean_text[word.start : word.end] == word.word for word in words)


@pytest.mark.parametrize("cache_size", [0, 50])
def test_scores_depend_on_neither_the_batch_nor_the_cache(cache_size, bundled):
    individual = [bundled.predict([text])[0] for text in SAMPLE_TEXTS]
    batched = Classifier.load(device="cpu", cache_size=cache_size).predict(SAMPLE_TEXTS * 6)
    for expected, actual in zip(individual * 6, batched, strict=True):
        assert actual.clean_text == expected.clean_text
        assert actual.scores == pytest.approx(expected.scores, abs=0.001)


def test_sensitivity_increases_the_actionable_count():
    low, default, high = (
        sum(post.actionable for post in Classifier.load(sensitivity=value).predict(SAMPLE_TEXTS))
        for value in (-2, 0, 2)
    )
    assert low < default < high


def test_the_files_fit_their_size_limits():
    sizes = [path.stat().st_size for path in BUNDLED_DIRECTORY.iterdir()]
    assert max(sizes) < 50e6
    assert sum(sizes) < 55e6
