import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.commands import ROOT
from tocsin.ingest.files import ReadOptions
from tocsin.model.datasets.labeled_files import build_training_data, read_labeled_files
from tocsin.model.datasets.taxonomy_file import read_taxonomy
from tocsin.schemas.errors import TocsinError

TAXONOMY_FILE = ROOT / "examples" / "taxonomy.yaml"


def parse_taxonomy(text, directory):
    (directory / "taxonomy.yaml").write_text(text, "utf-8")
    return read_taxonomy(directory / "taxonomy.yaml")


def read_labels(path):
    dataset, _ = build_training_data(read_labeled_files([path], ReadOptions()), TAXONOMY_FILE)
    return [example.labels for example in dataset.examples]


@pytest.mark.parametrize(
    "text",
    [
        "Need:\n  Water: thirst\nNo:\n",
        "\ufeffNeed:\r\n\tWater:\r\n\t\tDescription: thirst\r\nNo: {}\r\n",
        "labels:\n- name: Need\n  children:\n  - {name: Water, description: thirst}\n- No\n",
        "Need:\n- Water: thirst\nNo:\n",
        '[{"path": ["Need", "Water"], "definition": "thirst"}, {"path": ["Need"]}, {"path": ["No"]}]',
        '[{"name": "Need", "parent": null}, {"name": "Water", "parent": "Need", "desc": "thirst"}, "No"]',
    ],
)
def test_taxonomy_layouts_give_the_same_labels(text, tmp_path):
    labels = parse_taxonomy(text, tmp_path).labels
    assert {label.path: label.description for label in labels} == {
        ("Need",): "",
        ("No",): "",
        ("Need", "Water"): "thirst",
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A:\n  X: one\n  X: two\n", ":3: X is listed twice"),
        ("A:\n  X: one\nB:\n  x: two\n", ":4: two types are called x"),
        ("- {name: A, parent: B}\n- {name: B, parent: A}\n", ":1: A is its own ancestor"),
        ("A: &a\n  B: *a\n", ":1: B contains itself"),
        ("Aid: x\nReview: y\n", ":2: Review cannot be a top-level label"),
        ("First aid: x\nfirst-aid: y\n", ":2: first-aid cannot be a top-level label"),
        ("- {name: A, parent: Z}\n", ":1: the parent of A, Z, is not listed"),
        ("A:\n  actionable: maybe\n", ":2: actionable must be true or false"),
        ("A:\n  description: x\n  actionble: true\n", ":3: actionble is not"),
        ("A: [x\n", ":2: invalid YAML or JSON"),
        ("A: {path: []}\n", ":1: a label has an empty name or path"),
        ("", "is empty"),
    ],
)
def test_invalid_taxonomy_error_names_the_line(text, message, tmp_path):
    with pytest.raises(TocsinError, match=message):
        parse_taxonomy(text, tmp_path)


KEY_STRATEGY = st.sampled_from(
    ["A", "B", "", "name", "path", "parent", "children", "description", "informationTypes", "id"]
)


@given(
    st.recursive(
        KEY_STRATEGY | st.none(),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEY_STRATEGY, inner, max_size=3),
    )
)
def test_arbitrary_json_is_parsed_or_rejected_with_the_file_name(tmp_path_factory, tree):
    try:
        assert parse_taxonomy(json.dumps(tree), tmp_path_factory.getbasetemp()).leaves
    except TocsinError as error:
        assert "taxonomy.yaml" in str(error)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'text,labels\nboat,"rescue, SUPPLIES"\nbed,Offer/Shelter\n'),
        (
            "a.csv",
            "\ufeffFlood posts\r\n\r\nTweet Text;Category\r\nboat;Rescue|Supplies\r\n;\r\nbed; shelter \r\n",
        ),
        ("a.csv", "text,label 1,label 2\nboat,Rescue,Supplies\nbed,Shelter,\n"),
        (
            "a.jsonl",
            '{"text": "boat", "labels": ["Need-Rescue", "Supplies"]}\n'
            '{"text": "bed", "path": ["Offer", "Shelter"]}\n',
        ),
    ],
)
def test_label_layouts_give_the_same_labels(name, content, tmp_path):
    (tmp_path / name).write_text(content, "utf-8", newline="")
    assert read_labels(tmp_path / name) == [("Rescue", "Supplies"), ("Shelter",)]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        (" HIGH ", 0.75),
        ("0,5", 0.5),
        (0, 0),
        (1, 1),
        (1e-05, 1e-05),
        ("", None),
        ("unknown", None),
        (None, None),
    ],
)
def test_priority_is_a_level_name_or_a_number(cell, expected, tmp_path):
    (tmp_path / "a.jsonl").write_text(json.dumps({"text": "boat", "label": "Rescue", "priority": cell}))
    (example,) = read_labeled_files([tmp_path / "a.jsonl"], ReadOptions()).examples
    assert example.priority == expected


@pytest.mark.parametrize("cell", ["3", "-0.5", "inf", "nan"])
def test_priority_outside_0_to_1_is_rejected(cell, tmp_path):
    (tmp_path / "a.csv").write_text(f"text,label,priority\nboat,Rescue,{cell}\n")
    with pytest.raises(TocsinError, match=rf"a\.csv:2: .*priority .*'{cell}'"):
        read_labeled_files([tmp_path / "a.csv"], ReadOptions())


def test_layouts_of_the_full_wos_and_dbpedia_downloads_are_read(tmp_path):
    (tmp_path / "X.txt").write_text("one abstract\nanother\n")
    (tmp_path / "Y.txt").write_text("2\n0\n")
    (tmp_path / "Data.csv").write_text(
        "Y1,Y2,Y,Domain,area,keywords,Abstract\n0,1,2,Need ,Odd name , a b; c ,one abstract\n"
    )
    (tmp_path / "DBPEDIA_train.csv").write_text('text,l1,l2\n"a, b",Offer,Shelter\n')
    types = read_taxonomy(TAXONOMY_FILE).types
    assert read_labels(tmp_path / "X.txt") == [(types[2],), (types[0],)]
    assert read_labels(tmp_path / "Data.csv") == [(types[2],)]
    assert read_labeled_files([tmp_path / "Data.csv"], ReadOptions()).examples[0].keywords == ("a b", "c")
    assert read_labels(tmp_path / "DBPEDIA_train.csv") == [("Shelter",)]


@pytest.mark.slow
def test_assessor_files_are_joined_with_events_topics_and_ontology(shared):
    directory = shared / "data" / "trecis"
    event_file = directory / "events" / "past.philippinesEarthquake2019.json.gz"
    metadata_files = [
        directory / "ontology" / "ITR-H.types.v4.json",
        directory / "topics" / "TRECIS-2019-B-Test.topics.txt",
    ]
    assessor_only = read_labeled_files([directory / "official" / "2019B-assr4.json.gz"], ReadOptions())
    joined = read_labeled_files(
        [directory / "official" / "2019B-assr4.json.gz", event_file, *metadata_files], ReadOptions()
    )
    assert len(joined.examples) == 1285
    assert sum("…" in example.text for example in joined.examples) > sum(
        "…" in example.text for example in assessor_only.examples
    )
    assert {joined.topics_by_event[example.event] for example in joined.examples} >= {
        "TRECIS-CTIT-H-Test-031"
    }
    assert len(build_training_data(joined, None)[1].types) == 25
