"""Twitter's v1.1 tweets and stream notices, and the tweets of a personal archive."""

from typing import Any

from tocsin.ingest import fields
from tocsin.ingest.fields import Point, Record, get_id, get_object, parse_name
from tocsin.ingest.timestamps import parse_tweet_timestamp
from tocsin.schemas.records import Parsed, Post, Skip

_LAYOUT_KEYS = frozenset({"id_str", "extended_tweet", "retweeted_status", "display_text_range", "truncated"})
_NOTICE_KEYS = frozenset(
    {"limit", "disconnect", "warning", "control", "friends", "friends_str", "direct_message", "target"}
)


def unwrap_envelope(page: Record) -> list[Any] | None:
    """Unwrap a page of Twitter's standard or premium search, or of Mastodon's search."""
    items = page.get("statuses", page.get("results"))
    return items if isinstance(items, list) and "text" not in page else None


def parse_record(record: Record) -> Parsed | None:
    if len(record) == 1:
        record = get_object(record, "tweet") or record  # the personal archive's wrapper
    if "text" in record or "full_text" in record:
        if _LAYOUT_KEYS.isdisjoint(record) and "screen_name" not in get_object(record, "user"):
            return None
        return (
            fields.build_deletion("x", get_id(record)) if record.get("deleted_at") else _parse_tweet(record)
        )
    return Skip() if any(isinstance(record.get(key), dict | list) for key in _NOTICE_KEYS) else None


def _parse_tweet(tweet: Record) -> Post:
    id, user, original = get_id(tweet), get_object(tweet, "user"), get_object(tweet, "retweeted_status")
    history = (
        get_object(tweet, "edit_history").get("edit_tweet_ids")
        or get_object(tweet, "edit_info", "initial").get("editTweetIds")
        or get_object(tweet, "edit_info", "edit", "editControlInitial").get("editTweetIds")
    )
    return fields.build_post(
        "x",
        id,
        _get_full_text(original) or _get_full_text(tweet),
        parse_tweet_timestamp(tweet.get("created_at"), id),
        author=parse_name(user.get("screen_name")),
        author_id=_get_author_id(tweet),
        lang=parse_name(original.get("lang") or tweet.get("lang")),
        point=_parse_point(tweet),
        place=parse_name(get_object(tweet, "place").get("full_name")),
        repost_of=parse_name(original.get("id_str") or original.get("id")),
        repost_of_author_id=_get_author_id(original),
        repost_of_has_place=bool(parse_name(get_object(original, "place").get("full_name"))),
        original_point=_parse_point(original),
        replaces=fields.get_replaced_keys(id, history),
    )


def _get_author_id(tweet: Record) -> str | None:
    user = get_object(tweet, "user")
    return parse_name(user.get("id_str") or user.get("id"))


def _get_full_text(tweet: Record) -> object:
    full_text = get_object(tweet, "extended_tweet").get("full_text") or tweet.get("full_text")
    return full_text or tweet.get("text", full_text)


def _parse_point(tweet: Record) -> Point | None:
    if coordinates := get_object(tweet, "coordinates"):
        return fields.parse_geojson_point(coordinates)
    # The deprecated `geo` field is [latitude, longitude].
    pair = fields.coerce_list(get_object(tweet, "geo").get("coordinates"))
    return fields.parse_point(pair[1], pair[0]) if len(pair) == 2 else None
