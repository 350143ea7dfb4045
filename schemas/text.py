"""Text sanitization for databases and topics."""

import html
import re

_SURROGATE = re.compile("[\ud800-\udfff]")
# `html.unescape` alone also decodes entities without a semicolon, which corrupts `food&notes`.
_ENTITY = re.compile(r"&(?:[A-Za-z][A-Za-z0-9]{1,31}|#[0-9]{1,7}|#[xX][0-9A-Fa-f]{1,6});")


def sanitize_text(text: str) -> str:
    """Remove NUL, and replace a lone surrogate with U+FFFD."""
    text = text.replace("\0", "")
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def unescape_entities(text: str) -> str:
    """Decode one level of HTML entities."""
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
