"""Decode the JSON of one record."""

import json

import orjson

from tocsin.schemas.limits import MAX_RECORD_BYTES, ParseError, build_depth_error, build_size_error


def decode_json(raw: str | bytes) -> object:
    if len(raw) > MAX_RECORD_BYTES:
        raise build_size_error()
    try:
        return orjson.loads(raw)
    except orjson.JSONDecodeError as error:
        if "depth" in error.msg:
            raise build_depth_error() from None
    # Real feeds contain JSON that orjson rejects: lone surrogates, NaN from pandas, unescaped tabs.
    text = raw if isinstance(raw, str) else raw.decode("utf-8-sig", "surrogateescape")
    check_encoding(text)
    try:
        return json.loads(text, strict=False)
    except RecursionError:
        raise build_depth_error() from None
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at').lower()} at character {error.pos + 1}"
        raise ParseError("bad_json", f"the record is not valid JSON: {cause}") from None
    except ValueError:
        raise ParseError("bad_json", "the record contains a number with thousands of digits") from None


def check_encoding(text: str) -> None:
    """Raise `ParseError` if `text` contains surrogates, which `surrogateescape` uses for invalid bytes."""
    try:
        text.encode()
    except UnicodeEncodeError:
        fix = "for a file, specify its encoding, as in --encoding cp1252"
        raise ParseError("bad_encoding", f"the record contains bytes that cannot be decoded; {fix}") from None
