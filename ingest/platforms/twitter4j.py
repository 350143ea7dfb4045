"""Twitter4J's `Status`, serialized as JSON."""

from tocsin.ingest import fields
from tocsin.ingest.fields import Point, Record, get_object, parse_name
from tocsin.ingest.timestamps import is_snowflake, parse_tweet_timestamp
from tocsin.schemas.records import Post

_LAYOUT_KEYS = frozenset(
    {"inReplyToStatusId", "retweetedStatus", "geoLocation", "isTruncated", "isRetweeted"}
)


def parse_record(status: Record) -> Post | None:
    user, original = get_object(status, "user"), get_object(status, "retweetedStatus")
    if _LAYOUT_KEYS.isdisjoint(status) and "screenName" not in user:
        return None
    id, timestamp = fields.get_id(status), status.get("createdAt")
    if is_snowflake(id) and str(timestamp).endswith("M"):  # "2:17:40 PM" is slow to parse, and has no zone
        timestamp = None
    return fields.build_post(
        "x",
        id,
        original.get("text") or status.get("text"),
        parse_tweet_timestamp(timestamp, id),
        author=parse_name(user.get("screenName")),
        author_id=parse_name(user.get("id")),
        lang=parse_name(original.get("lang") or status.get("lang")),
        point=_parse_point(status),
        place=parse_name(get_object(status, "place").get("fullName")),
        repost_of=parse_name(original.get("id")),
        repost_of_author_id=parse_name(get_object(original, "user").get("id")),
        repost_of_has_place=bool(parse_name(get_object(original, "place").get("fullName"))),
        original_point=_parse_point(original),
    )


def _parse_point(status: Record) -> Point | None:
    location = get_object(status, "geoLocation")
    return fields.parse_point(location.get("longitude"), location.get("latitude"))
