import gzip
import json
from compression import zstd
from datetime import datetime

import openpyxl
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from tests.support.layouts import ID, ID_TIME, OLDER_ID, build_mastodon_status, build_trecis_item, build_tweet
from tocsin.ingest.files import ReadOptions, json_frames, read_records, read_rows, source
from tocsin.schemas.errors import TocsinError
from tocsin.schemas.records import DeadLetter, Deletion, Post, serialize_record

TEXTS = ['Café roof, "two" of us {[\\', "助けて; water rising"]
RECORDS = [
    build_tweet(ID, TEXTS[0], entities={"urls": [{"indices": [1, 2]}]}),
    build_tweet(OLDER_ID, TEXTS[1]),
]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
QUOTED = '"Café roof, ""two"" of us {[\\"'
TABLE = f'id,text\n{ID},{QUOTED}\n{OLDER_ID},"{TEXTS[1]}"\n'
EVENTS = {"flood": [build_trecis_item(ID, TEXTS[0])], "fire": [build_trecis_item(OLDER_ID, TEXTS[1])]}
allow_function_scoped_fixture = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def summarize_records(records):
    return [record.reason if isinstance(record, DeadLetter) else record.text for record in records]


FILE_FORMATS = {
    "lines": LINES,
    "blank lines and no final newline": "\n \n" + LINES.replace("\n", "\n\n").rstrip(),
    "concatenated": LINES.replace("\n", ""),
    "two files concatenated": LINES.replace("\n", "\n\ufeff", 1),
    "pretty": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "pretty without indentation": "\n".join(json.dumps(record, indent=0) for record in RECORDS),
    "array": json.dumps(RECORDS),
    "pretty array": json.dumps(RECORDS, indent="\t"),
    "array of lines": "[" + LINES.replace("\n", ",\n") + "]",
    "archive": "window.YTD.tweets.part0 = " + json.dumps([{"tweet": r} for r in RECORDS], indent=2) + ";",
    "event list": json.dumps(EVENTS, indent=1),
    "csv": TABLE,
    "semicolons": f'id;text\n{ID};{QUOTED}\n{OLDER_ID};"{TEXTS[1]}"\n',
    "tabs, unquoted": f"id\ttext\n{ID}\t{TEXTS[0]}\n{OLDER_ID}\t{TEXTS[1]}\n",
    "other header": TABLE.replace("id,text", " Tweet ID , TWEET-TEXT ,"),
    "title": "Messages,\n# exported on Monday; by hand\n\n" + TABLE,
    "sep line": "sep=,\n" + TABLE,
    "empty rows and a second header": TABLE.replace(f"\n{OLDER_ID}", f"\n\n,\nid,text\n{OLDER_ID}") + ",,\n",
    "quoted ids": TABLE.replace(ID, f"'{ID}'").replace(OLDER_ID, f'"=""{OLDER_ID}"""'),
}
ENCODERS = {
    "plain": str.encode,
    "bom and crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "zstd, utf-16": lambda text: zstd.compress(text.encode("utf-16")),
}


@pytest.mark.parametrize("format_name", FILE_FORMATS)
def test_every_format_and_encoding_yields_the_same_posts(load_records, format_name):
    for encode in ENCODERS.values():
        posts = load_records(encode(FILE_FORMATS[format_name]))
        assert summarize_records(posts) == TEXTS
        assert [post.key for post in posts] == [f"x:{ID}", f"x:{OLDER_ID}"]


@pytest.mark.parametrize("indent", [None, 1])
def test_an_event_list_sets_the_event_of_each_item(load_records, indent):
    assert [post.event for post in load_records(json.dumps(EVENTS, indent=indent))] == ["flood", "fire"]


@given(st.lists(st.text('a"\\[]{},\n'), min_size=1, max_size=4), st.integers(1, 9))
@example([""], 7)
def test_a_long_line_may_be_fragmented_at_any_offset(texts, size):
    records = [{"text": text, "more": [[text]]} for text in texts]
    line = json.dumps(records) + "\n"
    fragments = [(1, line[:2])] + [(1, line[offset : offset + size]) for offset in range(2, len(line), size)]
    assert [frame.value for frame in json_frames.iter_json_frames(fragments)] == records


@pytest.mark.slow
def test_an_array_above_the_record_size_limit_is_streamed(load_records):
    items = [build_trecis_item(text="a" * 40_000)] * 220
    for document in (items, {"flood": items}):
        assert len(json.dumps(document)) > source.MAX_RECORD_BYTES
        assert summarize_records(load_records(json.dumps(document))) == ["a" * 40_000] * 220


VALID_LINE = json.dumps(RECORDS[0])
TRUNCATED_LINES = st.integers(1, len(VALID_LINE) - 1).map(lambda end: VALID_LINE[:end])
INVALID_LINES = st.sampled_from(
    ["oops", "[INFO] up, {ok}", VALID_LINE + "}", VALID_LINE[9:], '{"a":"b "c} d"}', "[[[[", "null"]
)
NOTICES = {'{"limit":{"track":1}}': "Skip", f'{{"delete":{{"status":{{"id":{ID}}}}}}}': "Deletion"}


@allow_function_scoped_fixture
@given(
    st.lists(
        st.just(VALID_LINE) | st.sampled_from(list(NOTICES)) | TRUNCATED_LINES | INVALID_LINES, max_size=8
    )
)
def test_each_line_yields_one_record_regardless_of_adjacent_lines(load_records, lines):
    lines = [*lines, VALID_LINE]
    kinds = {VALID_LINE: "Post"} | NOTICES
    records = load_records("\n".join(lines), "feed.jsonl")
    assert [type(record).__name__ for record in records] == [kinds.get(line, "DeadLetter") for line in lines]
    for number, (line, record) in enumerate(zip(lines, records, strict=True), 1):
        if isinstance(record, DeadLetter):
            assert record.position.endswith(f"feed.jsonl:{number}")
            assert record.raw == line.rstrip().encode()


@allow_function_scoped_fixture
@given(
    st.binary() | st.text('[]{}",:\\\n\t;id text\0', max_size=60), st.sampled_from(["a", "a.csv", "a.json"])
)
def test_any_file_yields_serializable_records_or_a_one_line_error(load_records, content, name):
    try:
        records = load_records(content, name)
    except TocsinError as error:
        assert "\n" not in str(error)
    else:
        assert records
        for record in records:
            assert type(record).model_validate_json(serialize_record(record)) == record


def test_only_the_invalid_items_of_a_pretty_printed_array_are_rejected(load_records):
    text = json.dumps(
        [build_tweet(text="one"), build_tweet(text="two"), None, build_tweet(text="three")], indent=2
    )
    assert summarize_records(load_records(text.replace('"two"', '["two'))) == [
        "one",
        "bad_json",
        "unknown_shape",
        "three",
    ]


@pytest.mark.parametrize("indent", [None, 2])
def test_array_items_with_nonstandard_json_are_accepted(load_records, indent):
    records = [build_tweet(text="a\tb"), build_tweet(text="c \ud83d"), build_tweet(text="d", n=float("nan"))]
    text = json.dumps(records, indent=indent).replace("\\t", "\t")
    assert summarize_records(load_records(text)) == ["a\tb", "c \ufffd", "d"]


def test_json_lines_starting_in_mid_line_are_not_parsed_as_plain_text(load_records):
    assert summarize_records(load_records(LINES[20:])) == ["bad_json", TEXTS[1]]


def test_an_unclosed_quote_does_not_affect_later_rows(load_records):
    table = 'id,text\n1,"never closed\n2,fine\n3,"two\nlines"\n4,a, b\n5,"last'
    records = load_records(table)
    assert summarize_records(records) == ["bad_csv", "fine", "two\nlines", "bad_csv", "bad_csv"]
    assert records[3].position.endswith(":6")
    assert summarize_records(load_records(f'id,text\n{ID},"open\n{OLDER_ID},six feet 2"\n')) == [
        "bad_csv",
        'six feet 2"',
    ]
    tabs = 'id\ttext\tlabel\n1\t"Go" he said\ta\n2\t"open\ta\n3\tshut"\ta\n'
    assert summarize_records(load_records(tabs)) == ['"Go" he said', '"open', 'shut"']


def test_plain_text_is_one_post_per_line(load_records):
    lines = ["[URGENT] help, text, call", "message", '"quoted', "{sigh}", ":) fine"]
    for first in range(len(lines)):
        if lines[first] != "message":  # as the first line, it is a header
            assert summarize_records(load_records("\n\n".join(lines[first:]))) == lines[first:]


def test_unparsable_coordinates_are_stored_in_place_field(load_records):
    valid, invalid = load_records("text,lat,lon\nhelp,44.2° N,31.4 W\nhelp,44°12',(31.4)\n")
    assert (valid.lon, valid.lat, valid.place) == (-31.4, 44.2, None)
    assert (invalid.lon, invalid.place) == (None, "lat 44°12', lon (31.4)")


def test_author_time_and_coordinate_columns_are_parsed(load_records):
    (post,) = load_records(
        "No;Text;User;Date;Time;Latitude;Longitude\n1;help;@yarrow;31/01/2024;14:05;44,2;−31,4\n"
    )
    assert (post.author, post.lon, post.lat) == ("yarrow", -31.4, 44.2)
    assert post.created_at.isoformat() == "2024-01-31T14:05:00+00:00"


@pytest.mark.parametrize(
    ("content", "message", "options"),
    [
        (
            "id,narrative\n1,café\n",
            "--text-column with one of 'id', 'narrative'",
            {"text_column": "Narrative"},
        ),
        ("id,message,body\n1,x,café\n", "could be 'message', 'body'", {"text_column": "body"}),
        ('{"id":1,"narrative":"café"}', "--text-column", {"text_column": "narrative"}),
        ('{"message":"café"}', "--text-column message", {"text_column": "message"}),
        ("id,text\n1,café\n".encode("cp1252"), "--encoding", {"encoding": "cp1252"}),
        ("id,text\n1,café\n".encode("utf-16-le"), "--encoding", {"encoding": "utf-16-le"}),
        ("id,text,date\n1,café,01/02/2024\n", "--dates", {"dates": "day-first"}),
    ],
)
def test_an_ambiguity_error_names_the_option_that_resolves_it(load_records, content, message, options):
    with pytest.raises(TocsinError, match=message):
        load_records(content)
    assert summarize_records(load_records(content, **options)) == ["café"]


def test_workbook_sheets_with_a_text_column_are_read(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me first"])
    sheet = workbook.create_sheet("Calls")
    for row in (
        ["Flood"],
        [],
        [None, "ID", "Text", "Date"],
        [None, ID, "roof"],
        [],
        [None, int(OLDER_ID), "lost"],
    ):
        sheet.append(row)
    sheet.append([None, 7, 911, datetime(2024, 2, 1, 14, 5)])
    workbook.save(tmp_path / "calls.xlsx")
    first, rounded, last = read_records([tmp_path / "calls.xlsx"], ReadOptions())
    assert json.loads(serialize_record(first))["created_at"] == ID_TIME
    assert (rounded.reason, rounded.position) == ("bad_id", f"{tmp_path}/calls.xlsx:Calls:6")
    assert (last.id, last.text, last.created_at.isoformat()) == ("7", "911", "2024-02-01T14:05:00+00:00")


def test_mastodon_server_sent_events_are_parsed(load_records):
    status = json.dumps(build_mastodon_status())
    stream = f":)\n\nevent: update\ndata: {status}\n\n:thump\nevent: delete\ndata: 1118\n\n"
    assert [(type(r), r.key) for r in load_records(stream)] == [
        (Post, "mastodon:1118"),
        (Deletion, "mastodon:1118"),
    ]


@pytest.mark.slow
def test_a_truncated_gzip_file_yields_its_complete_lines_and_a_dead_letter(load_records):
    *posts, last = load_records(gzip.compress("".join(f"post {n}\n" for n in range(50_000)).encode())[:-500])
    assert summarize_records(posts) == [f"post {n}" for n in range(len(posts))]
    assert (len(posts) > 40_000, last.reason) == (True, "bad_file")


@pytest.mark.parametrize(
    "content", [b"", b"PK\x03\x04 no workbook", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\nabc"]
)
def test_an_unreadable_file_fails_only_after_the_others_are_read(tmp_path, content):
    (tmp_path / "bad").write_bytes(content)
    (tmp_path / "good").write_text(LINES, encoding="utf-8")
    records = []
    with pytest.raises(TocsinError, match=r"nothing could be read from \S*bad"):
        records.extend(read_records([tmp_path / "bad", tmp_path / "good"], ReadOptions()))
    assert [record.text for record in records if isinstance(record, Post)] == TEXTS


def test_read_rows_normalizes_headers_and_raises_at_an_invalid_row(tmp_path):
    path = tmp_path / "train.csv"
    path.write_text("Tweet ID;Tweet Text;Class Label\n'1';help;Rescue\n2;a;b;c\n")
    rows = read_rows(path, ReadOptions())
    assert next(rows) == (f"{path}:2", {"id": "1", "text": "help", "class_label": "Rescue"})
    with pytest.raises(TocsinError, match=r"train\.csv:3: the row has 4 cells"):
        next(rows)
