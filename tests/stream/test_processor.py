import pytest

from tests.support.commands import SAMPLE
from tests.support.layouts import ID, OLDER_ID, POINT, build_tweet, parse_layout
from tocsin.ingest.files import ReadOptions, read_records
from tocsin.model import Classifier
from tocsin.schemas.records import DeadLetter, Skip, Triage
from tocsin.stream.processor import Processor, RecordCounts, ScoringOptions

RESCUE_TEXT = "Please help, we are trapped on the roof and the water is rising, send a boat"


@pytest.fixture(scope="module")
def classifier():
    return Classifier.load(device="cpu")


class FailingClassifier:
    """Raises on every batch in which a text contains `trigger`."""

    def __init__(self, classifier, trigger):
        self.classifier, self.trigger = classifier, trigger
        self.taxonomy = classifier.taxonomy

    def predict(self, texts, *arguments, **options):
        if any(self.trigger in text for text in texts):
            raise RuntimeError(f"cannot read {texts}")
        return self.classifier.predict(texts, *arguments, **options)


def process_batch(records, classifier):
    return Processor(classifier, ScoringOptions()).process_batch(records)


def test_a_batch_keeps_its_order_and_notices_pass_through(classifier):
    records = [
        *read_records([SAMPLE], ReadOptions()),
        Skip(),
        *parse_layout(build_tweet(text="@only https://example.org")),
    ] * 4
    scored = process_batch(records, classifier)
    assert [getattr(record, "key", None) for record in scored] == [
        getattr(record, "key", None) for record in records
    ]
    assert isinstance(scored[-1], Triage)
    assert scored[-1].clean_text == ""
    counts = RecordCounts()
    counts.add_records(scored)
    assert counts == RecordCounts(posts=len(records) - 4, skipped=4)


@pytest.mark.parametrize(
    ("kind", "expected"), [("delete", RecordCounts(deleted=1)), ("withheld", RecordCounts(skipped=1))]
)
def test_only_a_permanent_deletion_counts_as_deleted(kind, expected):
    counts = RecordCounts()
    counts.add_records(parse_layout({"data": {kind: {"tweet": {"id": "1229269797376096687"}}}}))
    assert counts == expected


def test_only_the_post_that_fails_the_model_is_dead_lettered(classifier):
    posts = parse_layout([build_tweet(text=text) for text in ("one", "two", "poison", "four")])
    scored = process_batch(posts, FailingClassifier(classifier, "poison"))
    assert [type(record) for record in scored] == [Triage, Triage, DeadLetter, Triage]
    assert b"poison" in scored[2].raw
    assert "poison" not in scored[2].detail


def test_a_model_that_fails_on_every_text_raises(classifier):
    with pytest.raises(RuntimeError):
        process_batch(parse_layout(build_tweet()), FailingClassifier(classifier, ""))


@pytest.mark.parametrize(
    ("fields", "copies_merge"),
    [
        ({"text": "@a help us"}, True),
        ({"text": "🆘 https://example.org"}, False),
        ({"coordinates": POINT}, False),
    ],
)
def test_reposts_share_a_story_but_copies_with_coordinates_or_no_words_do_not(
    classifier, fields, copies_merge
):
    original = build_tweet(OLDER_ID, **fields)
    records = parse_layout(
        [original, build_tweet("5", "RT…", retweeted_status=original), build_tweet(ID, **fields)]
    )
    first, repost, copy = (post.story for post in process_batch(records, classifier))
    assert first == repost
    assert (first == copy) == copies_merge


@pytest.mark.parametrize(
    ("text", "fields", "copies_merge"),
    [
        (RESCUE_TEXT, {}, True),
        (RESCUE_TEXT, {"user": {"id_str": "8"}}, False),
        (RESCUE_TEXT, {"user": {}}, False),
        (RESCUE_TEXT, {"place": {"full_name": "Ostrel"}}, False),
        ("what a lovely cup of coffee", {"user": {"id_str": "8"}, "place": {"full_name": "Ostrel"}}, True),
    ],
)
def test_requests_with_different_authors_or_places_do_not_merge(classifier, text, fields, copies_merge):
    original = build_tweet(OLDER_ID, text, **fields)
    repost = build_tweet("5", "RT…", retweeted_status=original, user={"id_str": "9"})
    records = parse_layout([original, repost, build_tweet(ID, text)])
    first, repost, copy = (post.story for post in process_batch(records, classifier))
    assert (first == repost, first == copy) == (True, copies_merge)
