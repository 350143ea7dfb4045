"""X API v2: stream frames, pages, and posts that twarc2 has flattened."""

from typing import Any

from tocsin.ingest import fields
from tocsin.ingest.fields import Point, Record, coerce_list, get_id, get_object, parse_name
from tocsin.ingest.timestamps import parse_tweet_timestamp
from tocsin.schemas.records import Parsed, Post, Skip

_LAYOUT_KEYS = frozenset(
    {"author_id", "__twarc", "conversation_id", "note_tweet", "note_post", "referenced_tweets"}
    | {"referenced_posts", "edit_history_tweet_ids", "edit_history_post_ids"}
)
# Only these fields of an included post or place are copied to each item that refers to it.
_JOINED_KEYS = ("text", "note_tweet", "note_post", "author_id", "lang", "geo", "full_name", "coordinates")


def unwrap_envelope(response: Record) -> list[Any] | None:
    """Return the items of a frame or page, joined with their `includes` as twarc2 flattens them."""
    data, includes = response.get("data"), get_object(response, "includes")
    if not isinstance(data, dict | list) or "text" in response:
        return None
    users, places = _index_by_id(includes.get("users")), _index_by_id(includes.get("places"))
    posts = _index_by_id(includes.get("tweets")) | _index_by_id(includes.get("posts"))

    def flatten_item(item: Record) -> Record:
        if "text" not in item:
            return item
        repost, geo = _get_reposted_post(item), get_object(item, "geo")
        return item | {
            "author_id": item.get("author_id"),  # identifies the layout, whatever fields were requested
            "author": users.get(parse_name(item.get("author_id")), item.get("author")),
            "geo": _join_included(geo, places, "place_id"),
            "referenced_tweets": [_join_included(repost, posts, "id")],
        }

    items = data if isinstance(data, list) else [data]
    return [flatten_item(item) if isinstance(item, dict) else item for item in items]


def parse_record(record: Record) -> Parsed | None:
    if "text" in record:
        # A flat record may have an `author_id` too.
        is_flat = isinstance(record.get("author"), str) or "lat" in record or "latitude" in record
        has_layout_keys = not _LAYOUT_KEYS.isdisjoint(record) or "username" in get_object(record, "author")
        return (
            _parse_post(record)
            if has_layout_keys and not is_flat and str(record.get("id")).isdigit()
            else None
        )
    is_empty_page = "result_count" in get_object(record, "meta")
    is_error = coerce_list(record.get("errors")) or {"title", "detail", "type"} <= record.keys()
    return Skip() if is_empty_page or is_error or "user_profile_modification" in record else None


def _parse_post(post: Record) -> Post:
    id, original = get_id(post), _get_reposted_post(post)
    return fields.build_post(
        "x",
        id,
        _get_full_text(original) or _get_full_text(post),
        parse_tweet_timestamp(post.get("created_at"), id),
        author=parse_name(get_object(post, "author").get("username") or post.get("username")),
        author_id=_get_author_id(post),
        lang=parse_name(original.get("lang") or post.get("lang")),
        point=_parse_point(post),
        place=parse_name(get_object(post, "geo").get("full_name")),
        repost_of=parse_name(original.get("id")),
        repost_of_author_id=_get_author_id(original),
        repost_of_has_place=bool(get_object(original, "geo").get("place_id")),
        original_point=_parse_point(original),
        replaces=fields.get_replaced_keys(id, _get_renamed_field(post, "edit_history_{}_ids")),
    )


def _join_included(reference: Record, included: dict[str | None, Record], id_key: str) -> Record:
    item = included.get(parse_name(reference.get(id_key)))
    return {key: item[key] for key in _JOINED_KEYS if key in item} | reference if item else reference


def _get_author_id(post: Record) -> str | None:
    return parse_name(post.get("author_id") or get_object(post, "author").get("id"))


def _get_renamed_field(post: Record, key: str) -> Any:
    """X renamed its fields from "tweet" to "post", and sends either. `key` has `{}` for that word."""
    return post.get(key.format("tweet")) or post.get(key.format("post"))


def _get_full_text(post: Record) -> object:
    return (get_object(post, "note_tweet") or get_object(post, "note_post")).get("text") or post.get("text")


def _get_reposted_post(post: Record) -> Record:
    references = (
        reference
        for reference in coerce_list(_get_renamed_field(post, "referenced_{}s"))
        if isinstance(reference, dict)
    )
    return next(
        (reference for reference in references if reference.get("type") in ("retweeted", "reposted")), {}
    )


def _parse_point(post: Record) -> Point | None:
    return fields.parse_geojson_point(get_object(post, "geo", "coordinates"))


def _index_by_id(items: object) -> dict[str | None, Record]:
    return {
        id: item
        for item in coerce_list(items)
        if isinstance(item, dict) and (id := parse_name(item.get("id")))
    }
