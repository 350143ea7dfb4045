"""Tocsin's own records: the messages of `replay --kafka`, and Triage records used as input."""

from typing import get_args

from tocsin.ingest import fields
from tocsin.ingest.fields import Record, coerce_list, get_object, parse_id, parse_name
from tocsin.ingest.timestamps import parse_timestamp
from tocsin.schemas.keys import Source, build_key, build_post_key, get_base_key, is_fingerprint
from tocsin.schemas.limits import MAX_KEY_LENGTH, ParseError
from tocsin.schemas.records import NOTICE_NAMES, ComplianceNotice, Parsed, Post, PostNotice, serialize_record
from tocsin.schemas.text import sanitize_text

_SOURCES = get_args(Source)


def serialize_message(record: Post | ComplianceNotice) -> bytes:
    """Notices get a wrapper object, so that a post without a text is never parsed as a deletion."""
    if isinstance(record, Post):
        return serialize_record(record)
    return b'{"%s":%s}' % (NOTICE_NAMES[type(record)].encode(), serialize_record(record))


def parse_record(record: Record) -> Parsed | None:
    for notice_class, name in NOTICE_NAMES.items():
        if name in record and (notice := get_object(record, name)):
            return _parse_notice(notice_class, notice)
    if "key" not in record or record.get("source") not in _SOURCES:
        return None
    source, id = _parse_source(record), parse_id(record.get("id"))
    key, url = parse_name(record["key"]) or "", fields.parse_web_url(record.get("url"))
    point = fields.parse_point(record.get("lon"), record.get("lat"))
    return fields.build_post(
        source,
        id,
        record.get("text"),
        parse_timestamp(record.get("created_at")),
        key=key if source == "text" and key.startswith("text:") else build_post_key(source, id, url),
        edited_at=parse_timestamp(record.get("edited_at")),
        replaces=[
            older_key
            for older_key in map(parse_name, coerce_list(record.get("replaces"))[: fields.MAX_VERSION_COUNT])
            if older_key
        ],
        url=url,
        point=point,
        repost_of_has_place=record.get("repost_of_has_place") is True,
        story=parse_name(record.get("story")) if record.get("repost_of") else None,
        **fields.parse_names(
            record, "author", "author_id", "lang", "place", "repost_of", "repost_of_author_id"
        ),
    )


def _parse_notice(notice_class: type[ComplianceNotice], notice: Record) -> ComplianceNotice:
    values: Record
    if issubclass(notice_class, PostNotice):
        values = _parse_post_reference(notice)
    else:
        values = {"source": _parse_source(notice), "author_id": parse_id(notice.get("author_id"))}
    if "up_to_id" in notice_class.model_fields:
        values["up_to_id"] = parse_id(notice.get("up_to_id"))
    flags = {name: value for name, value in notice.items() if value is True}
    return notice_class.model_validate(flags | values | {"at": parse_timestamp(notice.get("at"))})


def _parse_post_reference(notice: Record) -> Record:
    """Return `key`, `source` and `id`. The notice needs either its key, or the other two."""
    if (key := notice.get("key")) is None:
        source, id = _parse_source(notice), parse_id(notice.get("id"))
        if source == "text" and not is_fingerprint(id):
            raise ParseError("no_id", "a row's id is not unique; give the `key` of its Triage record")
        return {"key": build_key(source, id), "source": source, "id": id}
    key = sanitize_text(key).strip() if isinstance(key, str) and len(key) <= MAX_KEY_LENGTH else ""
    prefix, _, id = get_base_key(key).partition(":")
    if prefix not in _SOURCES or not id:
        raise ParseError("bad_id", "`key` is not a post's key; copy it from the post's Triage record")
    return {"key": key, "source": prefix, "id": parse_name(notice.get("id")) or id}


def _parse_source(record: Record) -> Source:
    if record.get("source") not in _SOURCES:
        raise ParseError("unknown_shape", f"`source` must be one of {', '.join(_SOURCES)}")
    return record["source"]
