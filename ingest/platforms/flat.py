"""Table rows (CrisisLex, HumAID, spreadsheets) and flat `{"id", "text"}` records."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from tocsin.ingest import fields
from tocsin.ingest.context import InputContext
from tocsin.ingest.fields import Record, parse_name
from tocsin.ingest.platforms import mastodon
from tocsin.ingest.platforms.row_keys import RowContent, normalize_text
from tocsin.ingest.timestamps import DateOrder, is_snowflake, parse_timestamp, parse_tweet_timestamp
from tocsin.schemas.keys import Source, build_post_key
from tocsin.schemas.limits import ParseError
from tocsin.schemas.records import Post, Skip

# The column names of each field, by precedence. Case, spaces and punctuation are ignored.
COLUMN_ALIASES = {
    "id": "idstr tweetid statusid postid messageid id identifier docno",
    "text": "fulltext text tweettext posttext messagetext rawcontent "
    "tweet message content body post abstract",
    "created_at": "createdat timestamp datetime created createdutc postedat tweettime tweetdate date time",
    "author": "author screenname userscreenname authorusername username handle user",
    "author_id": "authorid userid useridstr",
    "lang": "lang language",
    "lon": "lon lng long longitude",
    "lat": "lat latitude",
    "place": "place placefullname location",
    "event": "event eventid eventname",
    "url": "url link permalink",
    "repost_of": "repostof retweetedstatusidstr retweetedstatusid retweetedid",
    "repost_of_author_id": "repostofauthorid retweetedstatususeridstr retweeteduserid",
}
_ALIAS_RANKS = {
    alias: (rank, field)
    for field, names in COLUMN_ALIASES.items()
    for rank, alias in enumerate(names.split())
}
_QUOTED_ID = re.compile(r"""=?["']+(.*?)["']*""")  # exports quote ids to prevent rounding
_DEGREES = re.compile(r"([+-]?\d+(?:\.\d+)?) ?°? ?([NSEW]?)")
_COORDINATE_PAIR = re.compile(r"\[([^,]+),([^,]+)\]")


class Row(dict[str, Any]):
    """A table row or a line of plain text. Unlike a JSON record, it is never matched to a platform layout."""


@lru_cache(4096)
def normalize_header(header: str) -> str:
    """Convert `Tweet ID`, `tweetId` or ` TWEET-ID` to `tweet_id`."""
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header).lower()))


def match_columns(headers: Iterable[str], text_column: str | None = None) -> dict[str, str]:
    """Map each recognized post field to its header."""
    aliases = {header: normalize_header(header[:100]).replace("_", "") for header in headers}
    ranked = sorted(
        (_ALIAS_RANKS[alias], header) for header, alias in aliases.items() if alias in _ALIAS_RANKS
    )
    columns = {field: header for (_, field), header in reversed(ranked)}
    if text_column:
        text_alias = normalize_header(text_column).replace("_", "")
        columns = {field: header for field, header in columns.items() if field != "text"}
        if text_header := next((header for header, alias in aliases.items() if alias == text_alias), None):
            columns["text"] = text_header
    return columns


def standardize_record(record: Record, text_column: str | None = None) -> Record:
    """Normalize the keys of `record`, and rename its id and text columns to `id` and `text`."""
    columns = match_columns(record, text_column)
    renamed = {columns[field]: field for field in ("id", "text") if field in columns}
    others = {normalize_header(key[:100]): value for key, value in record.items() if key not in renamed}
    if "text" not in columns:
        others.pop("text", None)
    if "id" in columns and isinstance(id := record[columns["id"]], str) and len(id) < 100:
        quoted = _QUOTED_ID.fullmatch(id.strip())
        record = record | {columns["id"]: quoted[1] if quoted else id.strip()}
    return others | {field: record[header] for header, field in renamed.items()}


def parse_record(
    record: Record, context: InputContext, text_column: str | None, dates: DateOrder | None
) -> Post | Skip:
    row = standardize_record(record, text_column)
    columns = match_columns(row) | {"id": "id", "text": "text"}
    cells = {field: row.get(header) for field, header in columns.items()}
    text, timestamp = fields.parse_text(cells["text"]), cells.get("created_at")
    if columns.get("created_at") == "date" and isinstance(timestamp, str) and ":" in str(row.get("time")):
        timestamp = timestamp if ":" in timestamp else f"{timestamp} {row['time']}"

    pair = _get_coordinates(cells, row.get("coordinates"))
    point = fields.parse_point(*map(_parse_degrees, pair))
    if (
        not point
        and not cells.get("place")
        and all(re.search(r"\d", parse_name(value) or "") for value in pair)
    ):
        cells["place"] = f"lat {pair[1]}, lon {pair[0]}"  # still readable by a person

    id = None if cells["id"] in (None, "") else fields.parse_id(cells["id"])
    if id is None and _is_possible_error_response(record, text_column):
        raise ParseError(
            "no_id", "the record has a `message` but no id; if it is a post, pass --text-column message"
        )
    source = _infer_source(id, row.get("source")) if id else "text"
    if source == "mastodon" and mastodon.is_private(row):
        return Skip()
    created_at = (
        parse_tweet_timestamp(timestamp, id, dates)
        if id and source == "x"
        else parse_timestamp(timestamp, dates)
    )
    author = (parse_name(cells.get("author")) or "").removeprefix("@") or None
    url = fields.parse_web_url(cells.get("url"))
    names = fields.parse_names(
        cells, "author_id", "event", "lang", "place", "repost_of", "repost_of_author_id"
    )
    if id and source != "text":
        key = build_post_key(source, id, url)
    else:
        content = RowContent(
            row, columns, text, created_at, point, names["place"], (author, names["author_id"], url)
        )
        id, key = (id, content.build_key(id)) if id else content.derive_id_and_key(context)
    if id.startswith("at://"):
        names["author_id"] = id.removeprefix("at://").partition("/")[0]  # account events name the DID
    return fields.build_post(
        source, id, text, created_at, key=key, author=author, url=url, point=point, **names
    )


def _is_possible_error_response(record: Record, text_column: str | None) -> bool:
    """API errors and log lines are JSON objects with a `message` and no id."""
    return not (isinstance(record, Row) or text_column) and (
        normalize_header(match_columns(record)["text"][:100]) == "message"
    )


def _infer_source(id: str, declared_source: object) -> Source:
    if id.startswith("at://"):
        return "bluesky"
    if declared_source == "mastodon":
        return "mastodon"
    return "x" if is_snowflake(id) else "text"


def _get_coordinates(cells: Record, geojson: object) -> tuple[object, object]:
    if isinstance(geojson, str) and (pair := _COORDINATE_PAIR.fullmatch(geojson)):
        return pair[1], pair[2]
    return cells.get("lon"), cells.get("lat")


def _parse_degrees(value: object) -> object:
    """Parse `-31.4`, `-31,4` or `31.4° W`. Return any other value unchanged."""
    if isinstance(value, str) and (match := _DEGREES.fullmatch(normalize_text(value).replace(",", "."))):
        return -abs(float(match[1])) if match[2] in ("S", "W") else float(match[1])
    return value
