import json

import pytest
from jsonschema import Draft202012Validator

from tests.support.commands import SAMPLE, parse_json_lines, run_tocsin
from tocsin.schemas.json_schemas import SCHEMA_DIRECTORY, render_schema_files


def test_the_schemas_are_current():
    committed = {path.name: path.read_text(encoding="utf-8") for path in SCHEMA_DIRECTORY.iterdir()}
    assert committed == render_schema_files(), "run `make schemas`"


@pytest.mark.slow
def test_replay_output_conforms_to_the_schemas(tmp_path):
    (tmp_path / "bad.jsonl").write_bytes(b'{"id":1,"text":"a"}\n{"cut\n\xff\n')
    assert (
        run_tocsin("replay", SAMPLE, tmp_path / "bad.jsonl", "--out", tmp_path, "--explain").returncode == 0
    )
    files = {"triage": "topics/report.jsonl", "surge": "topics/surges.jsonl", "dead-letter": "dead.jsonl"}
    for name, file in files.items():
        schema = json.loads((SCHEMA_DIRECTORY / f"{name}.schema.json").read_text(encoding="utf-8"))
        Draft202012Validator.check_schema(schema)
        records = parse_json_lines((tmp_path / file).read_text(encoding="utf-8"))
        assert records
        for record in records:
            Draft202012Validator(schema).validate(record)
            assert record.keys() == schema["properties"].keys() - {"repost_of_has_place"}  # omitted if false
