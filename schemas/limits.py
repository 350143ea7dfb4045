"""Size limits of records, and the error for a record that cannot be parsed. See docs/inputs.md."""

from typing import Literal

MAX_RECORD_BYTES = 8 << 20  # a full page of X's search, with every expansion, is about a third of this
MAX_ITEMS = 50_000  # per page or message; bounds the dead letters that one message can produce
MAX_DEPTH = 1024  # orjson's own limit
MAX_TEXT_LENGTH = 50_000  # twice X's longest post, and its scored record still fits in a 1 MB Kafka message
MAX_NAME_LENGTH = 512  # ids, events, authors, places and links, which databases index
MAX_KEY_LENGTH = MAX_NAME_LENGTH + 32  # an id, with its source and its suffix
MAX_RAW_BYTES = 256 << 10  # the length of `DeadLetter.raw`

Reason = Literal[
    "bad_csv",
    "bad_encoding",
    "bad_file",
    "bad_id",
    "bad_json",
    "bad_time",
    "no_id",
    "no_text",
    "text_too_long",
    "too_deep",
    "too_large",
    "unknown_shape",
]


class ParseError(Exception):
    """The cause of a dead letter. `detail` never contains the post's text."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason, self.detail = reason, detail


def build_size_error() -> ParseError:
    return ParseError("too_large", f"the record is larger than {MAX_RECORD_BYTES >> 20} MiB")


def build_depth_error() -> ParseError:
    return ParseError("too_deep", f"the record is nested more than {MAX_DEPTH:,} deep")
