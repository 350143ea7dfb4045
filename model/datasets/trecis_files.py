"""Reads the assessor, topic and event files that the TREC-IS track publishes."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson

from tocsin.ingest.files import ReadOptions, read_records
from tocsin.ingest.files.source import open_text
from tocsin.schemas.errors import TocsinError
from tocsin.schemas.records import Post

_ENCODING = "latin-1"  # of assessor and topic files
_DETECTION_LENGTH = 4096
_FILE_TYPE_PATTERN = re.compile(
    r'(?P<topics>^\W*<top>)|(?P<ontology>"informationTypes"\s*:)|(?P<assessor>"(?:eventsAnnotated|eventid)"\s*:)'
    r'|(?P<events>"allProperties"\s*:|^\W*"\w+"\s*:\s*\[\s*\{\s*"identifier"\s*:)',
    re.ASCII,
)


def detect_file_type(path: Path) -> str | None:
    """Return "topics", "ontology", "assessor" or "events", or None for any other file."""
    if not path.is_file():
        return None
    with open_text(path, _ENCODING, errors="replace") as file:
        match = _FILE_TYPE_PATTERN.search(file.read(_DETECTION_LENGTH))
    return match.lastgroup if match else None


def read_topics_by_event(path: Path) -> dict[str, str]:
    with open_text(path, _ENCODING) as file:
        pairs = re.findall(r"<num>\s*(\S+?)\s*</num>\s*<dataset>\s*(\S+?)\s*</", file.read())
    return {event: topic for topic, event in pairs}


def read_texts_by_id(event_files: list[Path], read_options: ReadOptions) -> dict[str, str]:
    return {post.id: post.text for post in read_records(event_files, read_options) if isinstance(post, Post)}


def iter_judgments(path: Path, texts_by_id: dict[str, str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield (position, row). `texts_by_id` takes precedence: this file's texts are limited to Latin-1."""
    with open_text(path, _ENCODING) as file:
        content = file.read()
    try:
        for event in orjson.loads(content)["events"]:
            for tweet in event["tweets"]:
                post_id = str(tweet["postID"])
                row = {
                    "id": post_id,
                    "text": texts_by_id.get(post_id) or tweet.get("text"),
                    "labels": tweet["categories"],
                    "priority": "Low" if tweet["priority"] == "Unknown" else tweet["priority"],
                    "event": re.sub(r"(?<=\d)[A-Z]$", "", event["eventid"]),  # remove the batch suffix
                }
                yield f"{path}: post {post_id}", row
    except orjson.JSONDecodeError as error:
        raise TocsinError(f"{path}:{error.lineno}: invalid JSON: {error.msg}") from error
    except (KeyError, TypeError) as error:
        raise TocsinError(f"{path} is an incomplete assessor file ({error!r}); download it again") from error
