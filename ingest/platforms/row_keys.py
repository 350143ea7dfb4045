"""Keys of rows and flat records with the source `text`, whose id is missing or unique only in one file."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, time

from tocsin.ingest.context import InputContext
from tocsin.ingest.fields import Point, Record
from tocsin.schemas.keys import build_key, compute_fingerprint, get_base_key, qualify_key
from tocsin.schemas.limits import build_depth_error

_ASCII_PUNCTUATION = str.maketrans("‘’“”–−", "''\"\"--")  # reverses autocorrection
_GROUPED_INTEGER = re.compile(r"[0-9]{1,3}(?:[,. ][0-9]{3})+")
_NUMBER = re.compile(r"-?[0-9]{1,15}(?:[.,][0-9]{1,15})?(?:[eE][+-]?[0-9]{1,2})?")


def normalize_text(text: str) -> str:
    """Remove the differences that re-saving a file introduces: Unicode form, quotes and whitespace."""
    return " ".join(unicodedata.normalize("NFKC", text).translate(_ASCII_PUNCTUATION).split())


def _normalize_number(text: str) -> str:
    """Spell `1,200`, `1200.0` and `1.2E+03` alike, as re-saving a file may convert one to another."""
    if _GROUPED_INTEGER.fullmatch(text):
        text = re.sub("[,. ]", "", text)
    return str(float(text.replace(",", "."))) if _NUMBER.fullmatch(text) else text


@dataclass
class RowContent:
    """Archives store the base keys, so their derivation must never change."""

    row: Record
    columns: dict[str, str]  # post field -> key of `row`
    text: str
    created_at: datetime | None
    point: Point | None
    place: str | None
    sender: tuple[str | None, ...]  # author, author_id and url

    @property
    def is_identified(self) -> bool:
        """Whether the time and the sender or point distinguish this row from other people's."""
        has_time_of_day = self.created_at is not None and self.created_at.time() != time()
        return has_time_of_day and (self.point is not None or any(self.sender))

    def build_key(self, id: str) -> str:
        base_key = build_key("text", f"{id[:400]}:{compute_fingerprint(normalize_text(self.text))}")
        key = self.row.get("key")
        if isinstance(key, str) and get_base_key(key) in (base_key, build_key("text", id)):
            return key  # a row of Tocsin's CSV export
        if self.is_identified:  # so that editing another column, such as a status, does not double the post
            return qualify_key(base_key, repr([str(self.created_at), self.point, self.place, self.sender]))
        return qualify_key(
            base_key, self._hash_cells(map(_normalize_number, self._format_cells("id", "text")))
        )

    def derive_id_and_key(self, context: InputContext) -> tuple[str, str]:
        id = self._hash_cells(self._format_cells())
        base_key = build_key("text", id)
        if self.is_identified:
            return id, qualify_key(base_key, "")
        is_text_only = not self._get_values("id", "text", "event", "lang", "source")
        return id, qualify_key(base_key, context.qualify_anonymous_row(base_key, is_text_only))

    def _get_values(self, *excluded_fields: str) -> list[object]:
        excluded = {self.columns.get(field, field) for field in excluded_fields}
        return [value for header, value in self.row.items() if header not in excluded and value is not None]

    def _format_cells(self, *excluded_fields: str) -> list[str]:
        """Include unrecognized columns, so that equal texts from two addresses remain two posts."""
        values = self._get_values(*excluded_fields, "created_at", *(("lon", "lat") if self.point else ()))
        try:
            return [normalize_text(str(value)) for value in values]
        except RecursionError:
            raise build_depth_error() from None

    def _hash_cells(self, texts: Iterable[str]) -> str:
        return compute_fingerprint(repr([str(self.created_at), self.point]) + "\0".join(sorted(texts)))
