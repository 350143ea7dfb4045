"""Bluesky: Jetstream events (v1 and v2), and the post views that its search and feeds return."""

from datetime import datetime, timedelta
from typing import Any

from tocsin.ingest import fields
from tocsin.ingest.fields import Record, coerce_list, get_object, parse_id, parse_name
from tocsin.ingest.timestamps import parse_timestamp
from tocsin.schemas.records import AccountDeletion, AccountRestoration, Parsed, Post, Skip

_POST_COLLECTION = "app.bsky.feed.post"
_V2_TYPE_PREFIX = "network.bsky.jetstream.subscribeEvents#"
_HARMLESS_STATUSES = ("desynchronized", "throttled")  # the account is inactive, but its posts stay public


def unwrap_envelope(page: Record) -> list[Any] | None:
    items = page.get("posts", page.get("feed"))
    return items if isinstance(items, list) and "text" not in page else None


def parse_record(record: Record) -> Parsed | None:
    view = get_object(record, "post") or record
    if str(view.get("uri")).startswith("at://") and (
        content := get_object(view, "record") or get_object(view, "value")
    ):
        author = parse_name(get_object(view, "author").get("handle"))
        return _build_post(
            parse_id(view["uri"]), content, parse_timestamp(view.get("indexedAt")), author=author
        )
    payload = get_object(record, "payload") or record
    if isinstance(type_name := payload.get("$type"), str) and type_name.startswith(_V2_TYPE_PREFIX):
        return _parse_event(type_name.removeprefix(_V2_TYPE_PREFIX), payload, payload, payload.get("time"))
    if "did" in record and ("kind" in record or "commit" in record):
        return _parse_event(record.get("kind"), record, get_object(record, "commit"), record.get("time_us"))
    return None


def _parse_event(kind: object, event: Record, commit: Record, timestamp: object) -> Parsed:
    if kind in ("account", "sync"):
        return _parse_account_event(str(kind), event, timestamp)
    if commit.get("collection") != _POST_COLLECTION:
        return Skip()
    uri = parse_id(f"at://{parse_id(event.get('did'))}/{_POST_COLLECTION}/{parse_id(commit.get('rkey'))}")
    operation, received_at = commit.get("operation"), parse_timestamp(timestamp)
    if operation == "delete":
        return fields.build_deletion("bluesky", uri)
    return _build_post(
        uri,
        get_object(commit, "record"),
        received_at,
        edited_at=received_at if operation == "update" else None,
    )


def _parse_account_event(kind: str, event: Record, timestamp: object) -> Parsed:
    upstream = get_object(event, kind) or event
    did = parse_id(event.get("did") or upstream.get("did"))
    at = parse_timestamp(timestamp or upstream.get("time"))
    if kind == "sync":
        return AccountDeletion(source="bluesky", author_id=did, at=at, resync=True)
    if upstream.get("active") is True:
        return AccountRestoration(source="bluesky", author_id=did, at=at)
    if upstream.get("active") is False and upstream.get("status") not in _HARMLESS_STATUSES:
        return AccountDeletion(source="bluesky", author_id=did, at=at)
    return Skip()


def _build_post(uri: str, content: Record, received_at: datetime | None, **extra_fields: Any) -> Post:
    did, _, path = uri.removeprefix("at://").partition("/")
    created_at = parse_timestamp(content.get("createdAt")) or received_at
    if (
        created_at and received_at and created_at > received_at + timedelta(days=1)
    ):  # the client sets createdAt
        created_at = received_at
    return fields.build_post(
        "bluesky",
        uri,
        content.get("text"),
        created_at,
        author_id=did,
        url=f"https://bsky.app/profile/{did}/post/{path.rpartition('/')[2]}",
        lang=parse_name(next(iter(coerce_list(content.get("langs"))), None)),
        **extra_fields,
    )
