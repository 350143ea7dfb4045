"""JSON Schemas of the records on the topics. `make schemas` writes them to schemas/json."""

import json
from pathlib import Path

from pydantic import BaseModel

from tocsin.schemas.records import NOTICE_NAMES, DeadLetter, Post, Triage
from tocsin.schemas.surge import Surge

SCHEMA_DIRECTORY = Path(__file__).with_name("json")
RECORD_CLASSES: dict[str, type[BaseModel]] = {
    "triage": Triage,
    "surge": Surge,
    "dead-letter": DeadLetter,
    "post": Post,
    **{name.replace("_", "-"): notice_class for notice_class, name in NOTICE_NAMES.items()},
}


def render_schema_files() -> dict[str, str]:
    """Return the content of each schema file, by file name."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        f"{name}.schema.json": json.dumps(
            dialect | record_class.model_json_schema(mode="serialization"), indent=2
        )
        + "\n"
        for name, record_class in RECORD_CLASSES.items()
    }


if __name__ == "__main__":
    for name, text in render_schema_files().items():
        (SCHEMA_DIRECTORY / name).write_text(text, encoding="utf-8")
