"""Line-based formats: plain text with one post per line, and Mastodon's server-sent events."""

from collections.abc import Iterable, Iterator

from tocsin.ingest.files.source import Frame
from tocsin.ingest.json_decoding import check_encoding, decode_json
from tocsin.ingest.platforms.flat import Row
from tocsin.schemas.limits import MAX_RECORD_BYTES, ParseError, build_size_error


def iter_text_frames(lines: Iterable[tuple[int, str]]) -> Iterator[Frame]:
    for line_number, line in lines:
        if text := line.strip():
            yield _build_frame(line_number, text, {"text": text})


def iter_event_frames(lines: Iterable[tuple[int, str]]) -> Iterator[Frame]:
    """Convert each server-sent event to the equivalent message of Mastodon's WebSocket API."""
    event = ""
    for line_number, line in lines:
        field, _, value = (part.strip() for part in line.partition(":"))
        if field == "event":
            event = value
        elif field == "data":
            yield _build_frame(line_number, value, {"event": event or "update", "payload": value})
            event = ""
        elif field not in ("", "id", "retry"):
            yield Frame(
                line_number, line.strip(), ParseError("unknown_shape", "the line is not a server-sent event")
            )


def _build_frame(line_number: int, raw: str, record: dict[str, str]) -> Frame:
    try:
        if len(raw) > MAX_RECORD_BYTES:
            raise build_size_error()
        check_encoding(raw)
        if "payload" in record:
            return Frame(line_number, raw, record)
        # A JSON Lines stream that starts in mid-line is detected as plain text.
        is_json = raw.startswith('{"') or (raw.endswith("}") and '":' in raw)
        return Frame(line_number, raw, decode_json(raw) if is_json else Row(record))
    except ParseError as error:
        return Frame(line_number, raw, error)
