"""Field parsers for all layouts. An invalid id or text raises; any other invalid field becomes None."""

import re
from datetime import datetime
from typing import Any

from tocsin.schemas.keys import Source, build_key, build_post_key
from tocsin.schemas.limits import MAX_NAME_LENGTH, MAX_TEXT_LENGTH, ParseError
from tocsin.schemas.records import Deletion, Post, build_unique_story
from tocsin.schemas.text import sanitize_text

Record = dict[str, Any]
Point = tuple[float, float]  # longitude, latitude

MAX_VERSION_COUNT = 100  # of an edited post; X allows 6
_ROUNDED_ID = re.compile(r"\d[.,]\d+[Ee]\+?\d+|\d{16,}[.,]0+")
_HANDLE = re.compile(r"\w+", re.ASCII)


def get_object(record: Record, *path: str) -> Record:
    """Return the nested object at `path`, or an empty dict."""
    for key in path:
        inner = record.get(key)
        if not isinstance(inner, dict):
            return {}
        record = inner
    return record


def coerce_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def parse_name(value: object) -> str | None:
    """Parse a short optional field, such as an author or a place."""
    if type(value) is int:
        value = str(value)
    return sanitize_text(value[:MAX_NAME_LENGTH]).strip() or None if isinstance(value, str) else None


def parse_names(record: Record, *keys: str) -> Record:
    return {key: parse_name(record.get(key)) for key in keys}


def parse_id(value: object) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e14:
        value = int(value)
    if isinstance(value, float) or (isinstance(value, str) and _ROUNDED_ID.fullmatch(value.strip())):
        raise ParseError(
            "bad_id", f"the id was rounded to {str(value)[:30]}; export it again with ids as text"
        )
    if isinstance(value, str) and len(value) > MAX_NAME_LENGTH:
        raise ParseError("bad_id", f"the id is longer than {MAX_NAME_LENGTH} characters")
    if id := parse_name(value):
        return id[:-2] if id.endswith(".0") and id[:-2].isdigit() else id  # pandas writes 12 as 12.0
    raise ParseError("no_id", "the record has no id")


def get_id(record: Record, key: str = "id") -> str:
    """Prefer Twitter's `{key}_str` field, since JavaScript rounds the numeric one."""
    return parse_id(record.get(f"{key}_str") or record.get(key))


def parse_text(value: object) -> str:
    if not isinstance(value, str):
        raise ParseError(
            "no_text", "the record has no text; if its field has another name, pass --text-column"
        )
    if len(value) > MAX_TEXT_LENGTH:
        raise ParseError(
            "text_too_long", f"the text has {len(value):,} characters, over the limit of {MAX_TEXT_LENGTH:,}"
        )
    return sanitize_text(value)


def parse_point(lon: Any, lat: Any) -> Point | None:
    try:
        lon, lat = float(lon), float(lat)
    except TypeError, ValueError, OverflowError:
        return None
    return (lon, lat) if abs(lon) <= 180 and abs(lat) <= 90 else None


def parse_geojson_point(geometry: Record) -> Point | None:
    pair = coerce_list(geometry.get("coordinates"))
    return parse_point(pair[0], pair[1]) if len(pair) >= 2 else None


def get_replaced_keys(id: str, history: object) -> list[str]:
    """Return the keys of the versions before `id`. `history` lists all versions, oldest first."""
    ids = [parse_name(version) for version in coerce_list(history)[:MAX_VERSION_COUNT]]
    return [build_key("x", older_id) for older_id in ids[: ids.index(id)] if older_id] if id in ids else []


def build_tweet_url(id: str, author: str | None) -> str:
    return f"https://x.com/{author if author and _HANDLE.fullmatch(author) else 'i'}/status/{id}"


def build_post(
    source: Source,
    id: str,
    text: object,
    created_at: datetime | None,
    *,
    point: Point | None = None,
    original_point: Point | None = None,
    **fields: Any,
) -> Post:
    """`original_point` is the location of the reposted post. It affects only the repost's `story`."""
    fields.setdefault("key", build_post_key(source, id, fields.get("url")))
    if point:
        fields["lon"], fields["lat"] = point
    elif original_point and fields["repost_of"]:
        fields["story"] = build_unique_story(build_key(source, fields["repost_of"]))
    if source == "x" and id.isdigit():
        fields["url"] = build_tweet_url(id, fields.get("author"))
    if created_at and created_at.microsecond:
        created_at = created_at.replace(microsecond=0)
    fields.setdefault("replaces", [])  # pydantic would deep-copy its default
    return Post(source=source, id=id, text=parse_text(text), created_at=created_at, **fields)


def build_deletion(source: Source, id: str, **flags: bool) -> Deletion:
    return Deletion(key=build_key(source, id), source=source, id=id, **flags)


def parse_web_url(value: object) -> str | None:
    url = parse_name(value)
    return url if url and url.startswith(("http://", "https://")) else None
