"""Mastodon statuses, alone or in the frames of its streaming API."""

import re

from tocsin.ingest import fields
from tocsin.ingest.context import InputContext
from tocsin.ingest.fields import Record, get_object, parse_name
from tocsin.ingest.json_decoding import decode_json
from tocsin.ingest.timestamps import parse_timestamp
from tocsin.schemas.keys import build_key, build_post_key
from tocsin.schemas.records import Deletion, Parsed, Post, Skip
from tocsin.schemas.text import unescape_entities

# The server sanitizes its HTML to a few tags. Unlike html.parser, these patterns run in linear time.
_PARAGRAPH = re.compile(r"</(?:p|blockquote|pre|h\d)>", re.IGNORECASE)
_BREAK = re.compile(r"<br ?/?>|</li>|</div>", re.IGNORECASE)
_TAG = re.compile(r"</?[A-Za-z][^<>]*+>")


def parse_record(record: Record, context: InputContext) -> Parsed | None:
    if "content" in record and get_object(record, "account"):
        return _parse_status(record, context, is_edit=False)
    if "event" not in record or "text" in record or not ("payload" in record or "stream" in record):
        return None
    event, payload = record["event"], record.get("payload")
    if event == "delete":
        id = fields.parse_id(payload)  # the frame does not name its server
        return Deletion(key=context.resolve_status_key(build_key("mastodon", id)), source="mastodon", id=id)
    if event not in ("update", "status.update"):
        return Skip()
    status = decode_json(payload) if isinstance(payload, str) else payload
    return _parse_status(status if isinstance(status, dict) else {}, context, event == "status.update")


def is_private(status: Record) -> bool:
    """Besides `private` and `direct`, compatible servers have restricted visibilities of their own."""
    return status.get("visibility") not in (None, "", "public", "unlisted")


def _parse_status(status: Record, context: InputContext, is_edit: bool) -> Parsed:
    original = get_object(status, "reblog")
    displayed = original or status
    url = fields.parse_web_url(displayed.get("url") or displayed.get("uri"))
    if is_private(displayed) and (is_edit or displayed.get("edited_at")):  # an earlier version may be public
        id = fields.get_id(displayed)
        return Deletion(key=build_post_key("mastodon", id, url), source="mastodon", id=id)
    if is_private(status) or is_private(displayed):
        return Skip()
    post = _build_post(status, original, url)
    context.add_status_key(post.key)
    if post.original_key:
        context.add_status_key(post.original_key)
    return post


def _build_post(status: Record, original: Record, url: str | None) -> Post:
    account = get_object(status, "account")
    displayed = original or status
    content = displayed.get("content")
    text = (
        (_convert_html_to_text(content) or parse_name(displayed.get("spoiler_text")) or "")
        if isinstance(content, str)
        else None
    )
    return fields.build_post(
        "mastodon",
        fields.get_id(status),
        text,
        parse_timestamp(status.get("created_at")),
        edited_at=parse_timestamp(displayed.get("edited_at")),
        author=parse_name(account.get("acct") or account.get("username")),
        author_id=parse_name(account.get("id")),
        url=url,
        lang=parse_name(displayed.get("language")),
        repost_of=parse_name(original.get("id")),
        repost_of_author_id=parse_name(get_object(original, "account").get("id")),
    )


def _convert_html_to_text(html: str) -> str:
    return unescape_entities(_TAG.sub("", _BREAK.sub("\n", _PARAGRAPH.sub("\n\n", html)))).strip()
