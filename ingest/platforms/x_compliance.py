"""X's compliance events: those of the v1.1 and v2 streams, and the results of batch jobs."""

from datetime import UTC, datetime

from tocsin.ingest import fields
from tocsin.ingest.fields import Record, coerce_list, get_id, get_object, parse_id
from tocsin.ingest.timestamps import is_snowflake, parse_timestamp
from tocsin.schemas.keys import build_key
from tocsin.schemas.records import (
    AccountDeletion,
    AccountRestoration,
    GeoScrub,
    Parsed,
    PostGeoScrub,
    Restoration,
    Skip,
)

_ACCOUNT_NOTICE_CLASSES: dict[str, type[AccountDeletion | AccountRestoration]] = {
    **dict.fromkeys(("user_delete", "user_protect", "user_suspend", "user_withheld"), AccountDeletion),
    **dict.fromkeys(("user_undelete", "user_unprotect", "user_unsuspend"), AccountRestoration),
}
_POST_KINDS = ("delete", "drop", "withheld", "status_withheld", "undrop")
_EDIT_KINDS = ("tweet_edit", "post_edit")
_KINDS = (*_POST_KINDS, *_EDIT_KINDS, *_ACCOUNT_NOTICE_CLASSES, "scrub_geo")
_SNOWFLAKE_START = datetime(2010, 11, 6, tzinfo=UTC)  # every later post has a snowflake id


def parse_record(record: Record) -> Parsed | list[Parsed] | None:
    if "text" in record or "full_text" in record:
        return None
    if record.get("action") == "delete" and "reason" in record:
        return _parse_batch_result(record)
    for kind in _KINDS:
        if event := get_object(record, kind):
            return _parse_event(kind, event)
    return None


def _parse_event(kind: str, event: Record) -> Parsed | list[Parsed] | None:
    """v2 nests the id in `user`, `tweet` or `post`. v1.1 nests it in `status`, or not at all."""
    user = get_object(event, "user")
    if notice_class := _ACCOUNT_NOTICE_CLASSES.get(kind):
        at = parse_timestamp(event.get("event_at") or event.get("timestamp_ms") or event.get("timestampMs"))
        return notice_class(source="x", author_id=get_id(user or event), at=at)
    if kind == "scrub_geo":
        up_to_id = event.get("up_to_tweet_id") or event.get("up_to_post_id")
        return GeoScrub(
            source="x",
            author_id=get_id(user) if user else get_id(event, "user_id"),
            up_to_id=parse_id(up_to_id) if up_to_id else get_id(event, "up_to_status_id"),
        )
    if kind in _EDIT_KINDS:
        ids = coerce_list(event.get("edit_tweet_ids") or event.get("edit_post_ids"))
        older_ids = ids[:-1][: fields.MAX_VERSION_COUNT]
        return [fields.build_deletion("x", parse_id(id)) for id in older_ids] or Skip()
    post = get_object(event, "tweet") or get_object(event, "post") or get_object(event, "status")
    if not post and not {"direct_message", "favorite", "like"}.isdisjoint(event):
        return Skip()
    id = get_id(post or event)
    if kind == "undrop":
        return Restoration(key=build_key("x", id), source="x", id=id)
    return fields.build_deletion("x", id, reversible=kind != "delete")


def _parse_batch_result(result: Record) -> Parsed:
    """A result does not say whether its job was for posts or for users."""
    if result["reason"] == "scrub_geo":
        id = parse_id(result.get("tweet_id") or result.get("post_id") or get_id(result))
        return PostGeoScrub(key=build_key("x", id), source="x", id=id)
    id, created_at = get_id(result), parse_timestamp(result.get("created_at"))
    if not is_snowflake(id) and created_at and created_at >= _SNOWFLAKE_START:
        return AccountDeletion(source="x", author_id=id, at=parse_timestamp(result.get("redacted_at")))
    return fields.build_deletion("x", id, may_be_account=True)
