"""Finds the posts and accounts that a rejected record may contain. It may be truncated, or not JSON."""

import re

from tocsin.schemas.keys import get_base_key
from tocsin.schemas.limits import MAX_NAME_LENGTH

# Quotes are escaped where a frame contains its post as a JSON string.
_ID_FIELD = re.compile(
    r"""["'](?P<name>\w{0,30}(?:id|Id|ID|id_str|key|uri|repost_of))\\*["']\s*:\s*\\*["']?"""
    rf"""(?P<value>[^"'\\,}}\x00-\x1f]{{1,{MAX_NAME_LENGTH + 40}}})"""
)
_LONG_NUMBER = re.compile(r"(?<!\d)\d{15,20}(?!\d)", re.ASCII)


def find_references(raw: bytes) -> set[str]:
    """Return the base keys of posts and accounts. A bare id gives one key for each possible platform."""
    text = raw.decode(errors="replace").replace("\\/", "/")
    keys, numbers = set(), set(_LONG_NUMBER.findall(text))
    fields = [(match["name"], match["value"].strip()) for match in _ID_FIELD.finditer(text)]
    for name, value in fields:
        if value.isdecimal():
            numbers.add(value)
        elif value.startswith(("at://", "did:")):
            keys |= {f"bluesky:{value}", f"bluesky:{value.removeprefix('at://').partition('/')[0]}"}
        elif name == "key":
            keys.add(get_base_key(value))
    first_values = dict(reversed(fields))
    if "did" in first_values and "rkey" in first_values:  # a Jetstream commit
        keys.add(
            f"bluesky:at://{first_values['did']}/app.bsky.feed.post/{first_values['rkey']}"[:MAX_NAME_LENGTH]
        )
    return keys | {f"{source}:{number}" for number in numbers for source in ("x", "mastodon")}
