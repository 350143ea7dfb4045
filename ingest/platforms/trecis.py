"""The envelopes of TREC Incident Streams, which contain an event name and a tweet."""

from contextlib import suppress
from typing import Any

from tocsin.ingest.fields import Record, get_object
from tocsin.ingest.json_decoding import decode_json
from tocsin.schemas.limits import ParseError


def unwrap_envelope(record: Record) -> list[Any] | None:
    """Unwrap one envelope, one item of an event list, or entire lists: `{event: [item, ...]}`."""
    if properties := get_object(record, "allProperties"):
        return [_extract_tweet(properties, record.get("topic"))]
    if _is_event_item(record):
        return [_extract_tweet(_get_properties(record), record.get("event"))]
    if all(isinstance(items, list) for items in record.values()) and any(
        _is_event_item(item) for items in record.values() for item in items
    ):
        return [
            _extract_tweet(_get_properties(item), event) if isinstance(item, dict) else item
            for event, items in record.items()
            for item in items
        ]
    return None


def _is_event_item(item: object) -> bool:
    return isinstance(item, dict) and "identifier" in item


def _get_properties(item: Record) -> Record:
    return item | {"id": item.get("identifier")} | get_object(item, "metadata")


def _extract_tweet(properties: Record, event: object) -> Record:
    """Return the original tweet in `srcjson` if it is valid, or else its flattened properties."""
    source_json = properties.get("srcjson")
    with suppress(ParseError):
        tweet = decode_json(source_json) if isinstance(source_json, str) else source_json
        if isinstance(tweet, dict) and "id" in tweet and ("text" in tweet or "full_text" in tweet):
            return tweet | {"event": event}
    top_level = {key: value for key, value in properties.items() if value != "null" and "." not in key}
    return {
        "id": top_level.get("id_str") or top_level.get("id") or top_level.get("docno"),
        "text": properties.get("retweeted_status.extended_tweet.full_text")
        or properties.get("retweeted_status.full_text")
        or properties.get("retweeted_status.text")
        or properties.get("extended_tweet.full_text")
        or top_level.get("full_text")
        or properties.get("text", top_level.get("content")),
        "created_at": top_level.get("created_at") or top_level.get("timestamp"),
        "author": properties.get("user.screen_name") or properties.get("user.screenName"),
        "author_id": properties.get("user.id_str") or properties.get("user.id"),
        "lang": top_level.get("lang"),
        "coordinates": properties.get("coordinates.coordinates"),
        "place": properties.get("place.full_name"),
        "repost_of": properties.get("retweeted_status.id_str"),
        "repost_of_author_id": properties.get("retweeted_status.user.id_str"),
        "event": event,
    }
