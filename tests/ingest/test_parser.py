import json
from functools import reduce

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.commands import parse_json_lines
from tests.support.layouts import CASES, ID, OLDER_ID, RETWEETED, build_tweet, build_x_v2_post, parse_layout
from tocsin.ingest.files import ReadOptions, read_records
from tocsin.ingest.parser import parse_message, serialize_message
from tocsin.ingest.timestamps import parse_timestamp
from tocsin.model.text.cleaning import clean_raw_text
from tocsin.schemas.limits import MAX_RAW_BYTES, MAX_RECORD_BYTES, ParseError
from tocsin.schemas.records import NOTICE_NAMES, DeadLetter, Deletion, Post, Skip, serialize_record


def select_expected_fields(records, expected):
    """Reduce each record to the fields of its counterpart in `expected`."""
    serialized = [
        vars(record) | json.loads(serialize_record(record)) | {"is": type(record).__name__}
        for record in records
    ]
    return [{key: actual[key] for key in keys} for actual, keys in zip(serialized, expected, strict=True)]


@pytest.mark.parametrize("name", CASES)
def test_each_layout_yields_its_expected_records(name):
    record, expected = CASES[name]
    assert select_expected_fields(parse_layout(record), expected) == expected


@pytest.mark.parametrize("indent", [None, 2])
def test_a_file_may_mix_layouts(tmp_path, indent):
    path = tmp_path / "mixed"
    path.write_text("\n".join(json.dumps(record, indent=indent) for record, _ in CASES.values()))
    expected = [result for _, results in CASES.values() for result in results]
    assert select_expected_fields(read_records([path], ReadOptions()), expected) == expected


def test_the_shared_shapes(shared):
    cases = parse_json_lines((shared / "shapes" / "expected.jsonl").read_text(encoding="utf-8"))
    assert len(cases) >= 37
    for case in cases:
        records = list(read_records([shared / "shapes" / case["file"]], ReadOptions()))
        posts = [record for record in records if isinstance(record, Post)]
        serialized = [
            json.loads(serialize_record(post)) | {"clean_text": clean_raw_text(post.text)} for post in posts
        ]
        actual = {
            "posts": [
                {key: post[key] for key in keys} for post, keys in zip(serialized, case["posts"], strict=True)
            ],
            "deletes": [
                record.id for record in records if isinstance(record, Deletion) and not record.reversible
            ],
            "rejected": sum(isinstance(record, DeadLetter) for record in records),
        }
        assert case | actual == case


@pytest.mark.slow
def test_the_trecis_event_files_are_read_completely(shared):
    records = list(read_records(sorted((shared / "data/trecis/events").iterdir()), ReadOptions()))
    assert {type(record) for record in records} == {Post}
    assert (len(records), len({post.key for post in records})) == (8068, 8009)
    assert len({post.event for post in records}) == 6
    assert all(post.created_at and post.author for post in records)


def test_kafka_messages_round_trip():
    records = [record for raw, _ in CASES.values() for record in parse_layout(raw)]
    messages = [record for record in records if not isinstance(record, Skip | DeadLetter)]
    assert {type(record) for record in messages} == {Post, *NOTICE_NAMES}
    for record in messages:
        assert parse_message(serialize_message(record), "test:1") == [record]


def test_an_invalid_page_yields_dead_letters_of_bounded_total_size():
    page = {
        "data": [build_x_v2_post(referenced_tweets=RETWEETED)] * 200,
        "includes": {"tweets": [build_x_v2_post(OLDER_ID, "a" * 1_000_000)]},
    }
    letters = parse_layout(page)
    assert [(letter.reason, letter.truncated) for letter in letters] == [("text_too_long", True)] * 200
    assert sum(len(letter.raw) for letter in letters) < 4 * MAX_RECORD_BYTES


def test_the_event_field_overrides_the_default_event():
    assert parse_layout(build_tweet(), "given")[0].event == "given"
    assert parse_layout(build_tweet(event="own"), "given")[0].event == "own"


def test_equal_row_numbers_with_different_texts_get_different_keys():
    first, second = parse_layout([{"id": 1, "text": "a"}, {"id": 1, "text": "b"}])
    assert (first.source, first.id, first.created_at, first.url) == ("text", "1", None, None)
    assert first.key != second.key


@pytest.mark.parametrize(
    ("raw", "reason"),
    [
        (b'{"id":"1","text":"caf\xe9"}', "bad_encoding"),
        (b'{"id":"1","text":"secret', "bad_json"),
        (b"[" * 100_000 + b"]" * 100_000, "too_deep"),
        (b'{"n":NaN,"a":' + b"[" * 100_000, "too_deep"),
        (b'"' + b"a" * MAX_RECORD_BYTES + b'"', "too_large"),
        (b"[" + b"{}," * 50_000 + b"{}]", "too_large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_dead_letter_has_the_input_in_raw_but_not_in_detail(raw, reason):
    (dead_letter,) = parse_message(raw, "topic[0]@1")
    assert (dead_letter.reason, dead_letter.position) == (reason, "topic[0]@1")
    assert (dead_letter.raw, dead_letter.truncated) == (raw[:MAX_RAW_BYTES], len(raw) > MAX_RAW_BYTES)
    assert "secret" not in dead_letter.detail


@pytest.mark.parametrize("depth", [2**exponent for exponent in range(10, 18)])
def test_a_deeply_nested_record_without_an_id_does_not_raise(depth):
    (record,) = parse_message(b'{"text":"a","n":NaN,"a":%s1%s}' % (b'{"a":' * depth, b"}" * depth), "test:1")
    assert isinstance(record, Post) or record.reason == "too_deep"


@given(st.binary())
def test_any_bytes_yield_records_that_round_trip(raw):
    records = parse_message(raw, "test:1")
    assert records or not raw.strip()
    for record in records:
        assert type(record).model_validate_json(serialize_record(record)) == record


def list_paths(value):
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    return [
        path for key, child in children for path in [(key,), *((key, *rest) for rest in list_paths(child))]
    ]


EDGE_CASE_VALUES = st.sampled_from(
    ["\0", "\ud83d", "²" * 18, "9" * 5000, "0001-01-01T00:00+23:00", 10**400, 1e999, -1, ID]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=20) | EDGE_CASE_VALUES,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["id", "text", "type"]), inner)
    ),
    max_leaves=4,
)


@pytest.mark.slow
@settings(max_examples=40)
@given(VALUES)
def test_no_value_in_any_field_makes_a_parser_raise(value):
    for record, _ in CASES.values():
        for *parents, last in list_paths(record):
            mutated = json.loads(json.dumps(record))
            reduce(lambda inner, key: inner[key], parents, mutated)[last] = value
            results = parse_layout(mutated)
            assert results
            assert all(b"\\u0000" not in serialize_record(post) for post in results if isinstance(post, Post))


@pytest.mark.parametrize(
    "value",
    [
        "2024-01-31T14:05:00Z",
        "2024-01-31 19:35:00+0530",
        "2024-01-31 14:05:00 UTC",
        "Wed Jan 31 14:05:00 +0000 2024",
        "Wed, 31 Jan 2024 16:05:00 GMT+0200",
        "31/01/2024 14:05",
        "1/31/24 2:05 PM",
        "31.01.2024 14:05",
        "2024/01/31 14:05",
        "31 Jan 2024 14:05",
        "20240131140500",
        "45322,58680556",
        1706709900,
        "1706709900000",
    ],
)
def test_timestamp_formats_are_parsed(value):
    assert parse_timestamp(value).isoformat() == "2024-01-31T14:05:00+00:00"


@pytest.mark.parametrize("value", ["", "n/a", "14:05", "31 Jan", "31 Jan 2024 14:05 CST", 0, 17, True, None])
def test_an_incomplete_or_invalid_timestamp_is_none(value):
    assert parse_timestamp(value) is None


def test_an_ambiguous_date_requires_a_date_order():
    with pytest.raises(ParseError, match="--dates day-first"):
        parse_timestamp("01/02/2024")
    assert parse_timestamp("01/02/2024", "day-first").month == 2
    assert parse_timestamp("01/02/2024", "month-first").month == 1
    assert parse_timestamp("2024/01/02", "day-first").month == 1
