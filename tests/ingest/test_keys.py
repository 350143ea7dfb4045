"""Different posts get different keys, and reading a post again gives the same key."""

import json

import pytest

from tests.support.layouts import build_mastodon_status
from tocsin.ingest.parser import parse_message, serialize_message


@pytest.fixture
def load_keys(load_records):
    return lambda content, name="posts": [record.key for record in load_records(content, name)]


def encode_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def build_status(server, id="1118", **fields):
    return build_mastodon_status(id, url=f"https://{server}.example/@yarrow/{id}", **fields)


@pytest.mark.parametrize(
    ("header", "first_cells", "second_cells"),
    [
        ("lat,lon", "44.2,-31.4", "44.3,-31.4"),
        ("author", "yarrow", "sedge"),
        ("address", "3 Eel Row", "9 Mill Lane"),
        ("time,phone", "2024-01-31 14:05,555-0100", "2024-01-31 14:05,555-0101"),
        ("time,author", "2024-01-31 14:05,yarrow", "2024-01-31 14:05,sedge"),
    ],
)
def test_rows_with_equal_id_and_text_differ_by_their_other_cells(
    load_keys, header, first_cells, second_cells
):
    first, second = (f"id,text,{header}\n1,Need rescue,{cells}\n" for cells in (first_cells, second_cells))
    assert load_keys(first) == load_keys(first, "renamed.csv") != load_keys(second)


def test_a_row_with_an_id_a_time_and_an_author_keeps_its_key_when_another_cell_changes(load_keys):
    table = "id,text,time,author,status\n1,Need rescue,2024-01-31 14:05,yarrow,{}\n"
    assert load_keys(table.format("open")) == load_keys(table.format("done"))


@pytest.mark.parametrize(
    ("header", "row"),
    [("", "Help\n"), ("", '{"text":"Help"}\n'), ("text,town,date\n", "Help,Ostrel,2024-01-31\n")],
)
def test_equal_anonymous_rows_are_separate_posts_and_keep_their_keys_as_the_file_grows(
    load_keys, header, row
):
    keys = load_keys(header + row * 3)
    assert len(set(keys)) == 3
    assert load_keys(header + row * 4, "renamed")[:3] == keys


def test_equal_lines_of_two_files_are_separate_posts(load_keys):
    assert set(load_keys("Water rising\nHelp\n")).isdisjoint(load_keys("Road closed\nHelp\n"))


def test_equal_rows_with_a_time_and_an_author_are_one_post(load_keys):
    first, second = load_keys("text,time,author\n" + "Help,2024-01-31 14:05,yarrow\n" * 2)
    assert first == second


def test_equal_text_only_messages_are_separate_posts_unless_retried():
    first, retried, second = (parse_message(b'{"text":"Help"}', f"raw[0]@{n}")[0].key for n in (1, 1, 2))
    assert first == retried != second


def test_derived_ids_depend_on_all_cells_but_not_on_row_or_column_order(load_keys):
    first, second = load_keys(
        "Message,Address,Date\nhelp,3 Eel Row,2024-01-31\nhelp,9 Mill Lane,2024-01-31\n"
    )
    assert first != second
    assert load_keys("date;address;message\n31.01.2024;9 Mill Lane;help\n") == [second]


@pytest.mark.parametrize("no_id", [{}, {"id": None}])
def test_a_json_record_without_an_id_gets_the_key_of_the_equivalent_row(load_keys, no_id):
    records = [no_id | {"text": "help", "address": address} for address in ("3 Eel Row", "9 Mill Lane")]
    assert load_keys(json.dumps(records)) == load_keys("text,address\nhelp,3 Eel Row\nhelp,9 Mill Lane\n")


def test_a_row_keeps_its_key_when_a_spreadsheet_saves_it_again(load_keys):
    assert load_keys("id,text\n1,Zoë's roof\n") == load_keys("id,text\n1.0,Zoe\u0308’s\u00a0roof \n")
    spellings = "1200", "1200.0", "1,200", "1.200", "1 200", "1.2E+03"
    assert len({load_keys(f"id;text;people\n1;Help;{number}\n")[0] for number in spellings}) == 1


@pytest.mark.parametrize("content", ["id,text,address\n1,Help,3 Eel Row\n", "Help\n"])
def test_a_row_keeps_its_key_through_kafka_and_through_a_csv_export(load_records, load_keys, content):
    (post,) = load_records(content)
    assert parse_message(serialize_message(post), "raw[0]@1") == [post]
    assert load_keys(f"key,text,source,id\n{post.key},Help,text,{post.id}\n") == [post.key]


@pytest.mark.parametrize(
    ("content", "expected_base_key"),
    [
        ("id,text,lat,lon\n1,Need rescue,44.2,-31.4\n", "text:1:dce0d73c9b319e5c"),
        ("text,date,town\nHelp,2024-01-31,Ostrel\n", "text:0e2ca50b674e2476"),
        ("Help\n", "text:d4213d8d129c7e13"),
        (json.dumps(build_status("a")), "mastodon:1118"),
    ],
)
def test_the_base_key_is_the_key_of_release_8afc261(load_records, content, expected_base_key):
    (post,) = load_records(content)
    assert post.key != post.base_key == expected_base_key


def test_equal_ids_of_two_mastodon_servers_are_separate_posts_with_their_own_boosts(load_records):
    statuses = build_status("a"), build_status("b"), build_mastodon_status("9", reblog=build_status("b"))
    first, second, boost = load_records(encode_lines(*statuses))
    assert first.key != second.key == boost.original_key
    assert first.is_same_post(first)
    assert not first.is_same_post(second)


def test_a_mastodon_deletion_names_the_only_status_with_its_id_or_else_all(load_keys):
    delete = {"event": "delete", "payload": "1118"}
    private_edit = build_status("a", visibility="private", edited_at="2024-02-06T11:00:00Z")
    assert len(set(load_keys(encode_lines(build_status("a"), delete, private_edit)))) == 1
    assert load_keys(encode_lines(build_status("a"), build_status("b"), delete))[-1] == "mastodon:1118"
