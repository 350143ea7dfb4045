"""Text cleaning, shared by training and serving."""

import re

from tocsin.schemas.text import sanitize_text, unescape_entities

# Each pattern starts at a fixed anchor and never backtracks far, so cleaning is linear in the text.
_HANDLE = r"[@＠][A-Za-z0-9_]++"
_LABEL = r"[a-z0-9][a-z0-9-]*+"
# A Bluesky handle is a domain, but `@name.please help` is a mention and a sentence. So with one dot only,
# the end must be a usual top-level domain or a country's, and of those not one that is an English word.
_TLDS_THAT_ARE_WORDS = (
    "am|an|as|at|be|by|do|go|he|hi|if|im|in|is|it|me|my|no|of|oh|ok|on|or|pl|so|to|up|us|we"
)
_COMMON_TLDS = "com|org|net|gov|edu|int|info|app|dev|xyz|blue|social|news|online|example"
_TLD = rf"(?:{_COMMON_TLDS}|(?!{_TLDS_THAT_ARE_WORDS})[a-z]{{2}})"
_DOMAIN_HANDLE = rf"@[A-Za-z0-9][A-Za-z0-9-]*+(?:(?:\.{_LABEL}){{2,}}|\.{_TLD})(?![\w-])"
_MENTION = rf"(?<![A-Za-z0-9_])(?:{_DOMAIN_HANDLE}|{_HANDLE})(?:@{_LABEL}(?>(?:\.{_LABEL})+))?"
# A link ends where a script that is written without spaces begins.
_URL = r"(?i:https?://|\bwww\.(?=\w)|pic\.twitter\.com/)[^\s\u0e00-\u0e7f\u3000-\u9fff\uff00-\uffef]*+"
_TRUNCATED_URL = r"\bht(?:t(?:ps?(?::/?)?)?)? ?(?:…|\.\.\.)\s*+$"
_REPOST = re.compile(rf"\s*+RT\s++{_MENTION}:")
_LINK = re.compile(_URL)
_NOISE = re.compile(rf"(?=[@＠hHwWpP])(?:{_URL}|{_TRUNCATED_URL}|{_MENTION})")


def clean_raw_text(text: str) -> str:
    """Drop a leading `RT @name:`, mentions and links; unescape entities once; collapse white space."""
    text = sanitize_text(text)
    if repost := _REPOST.match(text):
        text = text[repost.end() :]
    return " ".join(unescape_entities(_NOISE.sub(" ", text)).split())


def has_link(text: str) -> bool:
    return _LINK.search(text) is not None
