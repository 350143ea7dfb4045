"""Parse a record of any known layout into posts and notices. Invalid input becomes a dead letter."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from tocsin.ingest.context import InputContext
from tocsin.ingest.fields import parse_name
from tocsin.ingest.json_decoding import decode_json
from tocsin.ingest.platforms import (
    bluesky,
    flat,
    mastodon,
    native,
    trecis,
    twitter4j,
    twitter_v1,
    x_compliance,
    x_v2,
)
from tocsin.ingest.platforms.native import serialize_message
from tocsin.ingest.timestamps import DateOrder
from tocsin.schemas.limits import MAX_ITEMS, MAX_RAW_BYTES, MAX_RECORD_BYTES, ParseError
from tocsin.schemas.records import DeadLetter, Parsed, Post, Skip
from tocsin.schemas.text import sanitize_text

__all__ = [
    "ParseOptions",
    "build_dead_letter",
    "iter_message_records",
    "parse_message",
    "parse_value",
    "serialize_message",
]

_MAX_REJECTED_BYTES = 4 * MAX_RECORD_BYTES
_ENVELOPE_UNWRAPPERS = (
    trecis.unwrap_envelope,
    x_v2.unwrap_envelope,
    twitter_v1.unwrap_envelope,
    bluesky.unwrap_envelope,
)
_LAYOUT_PARSERS = (
    native.parse_record,
    x_compliance.parse_record,
    x_v2.parse_record,
    twitter4j.parse_record,
    twitter_v1.parse_record,
    bluesky.parse_record,
)


@dataclass(frozen=True)
class ParseOptions:
    """The values of --event, --text-column and --dates."""

    event: str | None = None
    text_column: str | None = None
    dates: DateOrder | None = None


def parse_message(raw: bytes, position: str, event: str | None = None) -> list[Parsed]:
    return list(iter_message_records(raw, position, event))


def iter_message_records(raw: bytes, position: str, event: str | None = None) -> Iterator[Parsed]:
    """Parse one JSON message. A page yields several records, and a blank keep-alive yields none.

    `position` must be the same on every retry, since it is part of the key of a post that has only a text.
    """
    if not raw or raw.isspace():
        return
    try:
        value = decode_json(raw)
    except ParseError as error:
        yield build_dead_letter(error, raw, position)
    else:
        yield from parse_value(value, raw, position, ParseOptions(event), InputContext(position))


def parse_value(
    value: object, raw: str | bytes, position: str, options: ParseOptions, context: InputContext
) -> Iterator[Parsed]:
    """Yield the results of each item of the decoded `value`."""
    items = [
        item for element in (value if isinstance(value, list) else [value]) for item in _unwrap_items(element)
    ]
    if len(items) > MAX_ITEMS:
        yield build_dead_letter(
            ParseError("too_large", f"the record contains more than {MAX_ITEMS:,} items"), raw, position
        )
        return
    if not items:
        yield Skip()
    rejected_size = 0  # the items of a page share its `includes`, so their sum can far exceed the page
    for item in items:
        try:
            parsed = _parse_item(item, options, context)
        except ParseError as error:
            if rejected_size > _MAX_REJECTED_BYTES:
                parsed = build_dead_letter(error, b"", position).model_copy(update={"truncated": True})
            else:
                item_raw = raw if len(items) == 1 else _serialize_item(item)
                rejected_size += len(item_raw)
                parsed = build_dead_letter(error, item_raw, position)
        yield from parsed if isinstance(parsed, list) else (parsed,)


def build_dead_letter(error: ParseError, raw: str | bytes, position: str) -> DeadLetter:
    raw_prefix = raw[: MAX_RAW_BYTES + 1]
    if isinstance(raw_prefix, str):
        raw_prefix = raw_prefix.encode(errors="surrogateescape")
    return DeadLetter(
        reason=error.reason,
        detail=sanitize_text(error.detail),
        position=sanitize_text(position),
        raw=raw_prefix[:MAX_RAW_BYTES],
        truncated=len(raw_prefix) > MAX_RAW_BYTES,
    )


def _unwrap_items(value: object) -> list[object]:
    if isinstance(value, dict) and not isinstance(value, flat.Row):
        for unwrap_envelope in _ENVELOPE_UNWRAPPERS:
            if (items := unwrap_envelope(value)) is not None:
                return items
    return [value]


def _parse_item(item: object, options: ParseOptions, context: InputContext) -> Parsed | list[Parsed]:
    if not isinstance(item, dict):
        raise ParseError("unknown_shape", "the record is not a JSON object")
    record: Parsed | list[Parsed] | None = None
    if not isinstance(item, flat.Row):
        for parse_record in _LAYOUT_PARSERS:
            if (record := parse_record(item)) is not None:
                break
        else:
            record = mastodon.parse_record(item, context)
    if record is None:
        # A JSON record without the --text-column field may still have a recognized text field.
        text_column = options.text_column if "text" in flat.match_columns(item, options.text_column) else None
        record = flat.parse_record(item, context, text_column, options.dates)
    if isinstance(record, Post) and not record.event:
        # In Mastodon's frames, `event` is the message type.
        record_event = None if "payload" in item else item.get("event")
        if event := parse_name(record_event) or parse_name(options.event):
            record.event = event
    return record


def _serialize_item(item: object) -> str:
    """Serialize one invalid item of a page, so that its dead letter excludes the other items."""
    try:
        return json.dumps(item)
    except RecursionError, ValueError:
        return ""
