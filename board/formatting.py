"""Formatting of values for the templates."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime

from tocsin.model.postprocessing import CRITICAL_ABOVE
from tocsin.schemas.records import Triage
from tocsin.schemas.taxonomy import Label
from tocsin.schemas.text import unescape_entities

_URL_PATTERN = r"https?://[^\s<>\"…]*[^\s<>\"…'.,;:!?)]"
_SECONDS_PER_UNIT = {"y": 365 * 86400, "d": 86400, "h": 3600, "min": 60}


def split_text(post: Triage) -> Iterator[tuple[str, str]]:
    """Yield (kind, segment), where kind is "text", "link" or "evidence". Segments are not escaped."""
    # X encodes &, < and > as HTML entities.
    text = unescape_entities(post.text) if post.source == "x" else post.text
    words = {item.word for evidence in (post.evidence or {}).values() for item in evidence}
    evidence_pattern = "|".join(map(re.escape, sorted(words, key=len, reverse=True))) or "(?!)"
    pattern = rf"(?P<link>{_URL_PATTERN})|(?<![A-Za-z0-9@])(?:{evidence_pattern})(?![A-Za-z0-9])"
    offset = 0
    for match in re.finditer(pattern, text):
        yield "text", text[offset : match.start()]
        yield "link" if match["link"] else "evidence", match[0]
        offset = match.end()
    yield "text", text[offset:]


def is_http_url(url: str | None) -> bool:
    return (url or "").lower().startswith(("http://", "https://"))


def format_duration(seconds: float) -> str:
    for unit, unit_seconds in _SECONDS_PER_UNIT.items():
        if seconds >= unit_seconds * (1 if unit == "min" else 2):
            return f"{seconds // unit_seconds:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"


def format_age(at: int, newest: int, now: float) -> str:
    """Format `at` relative to `now`, or to `newest` if that is at least a day old and not earlier."""
    if now - newest < _SECONDS_PER_UNIT["d"] or at > newest:
        return f"{format_duration(now - at)} ago"
    return f"{format_duration(newest - at)} before the newest" if at < newest else "the newest"


def format_time(at: int, time_format: str = "%d %b %Y, %H:%M") -> str:
    return datetime.fromtimestamp(at, UTC).strftime(time_format)


def format_label(name: str) -> str:
    return Label(path=(name,)).words


def get_priority_level(priority: float | None) -> str:
    """Return the nearest TREC-IS level, except that Critical uses the same threshold as `actionable`."""
    if priority is None:
        return "Unranked"
    index = sum(priority > threshold for threshold in (0.375, 0.625, CRITICAL_ABOVE))
    return ("Low", "Medium", "High", "Critical")[index]
