"""Post keys.

Where an id is not unique, as in a table or across Mastodon servers, the key is `<base key>~<hash>`.
Archives of revision 0001 store such posts under their base key.
"""

import re
from hashlib import blake2b
from typing import Literal

Source = Literal["x", "bluesky", "mastodon", "text"]

_FINGERPRINT = re.compile("[0-9a-f]{16}")
_QUALIFIED_KEY = re.compile(f"((?:text|mastodon):.+)~{_FINGERPRINT.pattern}", re.DOTALL)


def compute_fingerprint(text: str) -> str:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=8).hexdigest()


def is_fingerprint(text: str) -> bool:
    return bool(_FINGERPRINT.fullmatch(text))


def build_key(source: Source, id: str) -> str:
    return f"{source}:{id}"


def qualify_key(base_key: str, qualifier: str) -> str:
    """Return a key that differs from those of the posts with the same `base_key` and another `qualifier`."""
    return f"{base_key}~{compute_fingerprint(qualifier)}"


def get_base_key(key: str) -> str:
    """Return `key` without the suffix of `qualify_key`, if it has one."""
    return match[1] if "~" in key and (match := _QUALIFIED_KEY.fullmatch(key)) else key


def build_post_key(source: Source, id: str, url: str | None) -> str:
    """Return the key of a platform's post. A Mastodon id is unique only on one server, unlike its `url`."""
    key = build_key(source, id)
    return qualify_key(key, url) if source == "mastodon" and url else key
