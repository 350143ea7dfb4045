"""Parsing and validation of the filters that the board and export share."""

import re
import reprlib
import unicodedata
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Self

from pydantic import BaseModel, Field, ValidationError, field_validator, model_validator

from tocsin.schemas.errors import TocsinError
from tocsin.schemas.text import sanitize_text

_SECONDS_PER_UNIT = {"s": 1, "m": 60, "h": 3600, "d": 86400}


class InvalidFilterError(TocsinError):
    pass


class Filters(BaseModel, frozen=True):
    """The board's URL parameters and export's options. A field's description completes its error message."""

    event: str | None = None
    intent: str | None = None
    type: str | None = None
    review: bool = Field(False, description="true or false")
    search: str = Field("", max_length=200, description="at most 200 characters")
    last: str = Field("all", pattern=r"^([1-9][0-9]{0,4}[mhd]|all)$", description="like 15m, 6h, 7d or all")
    since: datetime | None = Field(None, description="a time like 2024-05-17T09:30")
    until: datetime | None = Field(None, description="a time like 2024-05-17T09:30")

    @classmethod
    def from_values(cls, values: Mapping[str, object]) -> Self:
        """Parse `values`, ignoring empty ones. Raises InvalidFilterError."""
        texts = {name: sanitize_text(str(value)) for name, value in values.items() if value}
        try:
            return cls.model_validate(texts)
        except ValidationError as error:
            name = str(error.errors()[0]["loc"][0])
            raise InvalidFilterError(
                f"{name} must be {cls.model_fields[name].description}, got {reprlib.repr(texts[name])}."
            ) from None

    @property
    def last_seconds(self) -> int | None:
        return None if self.last == "all" else parse_duration(self.last)

    @property
    def search_terms(self) -> list[str]:
        """The normalized words and quoted phrases of `search`."""
        matches = re.findall(r'"([^"]+)"|([^\s"]+)', normalize_search_text(self.search))
        return [phrase or word for phrase, word in matches]

    @field_validator("since", "until", mode="before")
    @classmethod
    def _parse_time(cls, value: str) -> datetime:
        time = datetime.fromisoformat(value)
        if not 1000 <= time.year < 9999:
            raise ValueError(f"year must be between 1000 and 9998, got {time.year}")
        return time if time.tzinfo else time.replace(tzinfo=UTC)

    @model_validator(mode="after")
    def _check_time_order(self) -> Self:
        if self.since and self.until and self.since >= self.until:
            raise InvalidFilterError(f"since must be earlier than until, got {self.since} and {self.until}.")
        return self


def parse_duration(text: str) -> int:
    """Return the seconds in a duration such as `30d`."""
    if not re.fullmatch(r"[0-9]{1,6}[smhd]", text):
        raise InvalidFilterError(f"must be a duration like 90s, 15m, 6h or 30d, got {reprlib.repr(text)}.")
    return int(text[:-1]) * _SECONDS_PER_UNIT[text[-1]]


def normalize_search_text(text: str) -> str:
    """Remove accents and case-fold. Applied to both the stored text and the query."""
    if not text.isascii():
        decomposed = unicodedata.normalize("NFKD", text)
        text = "".join(character for character in decomposed if not "\u0300" <= character <= "\u036f")
    return text.casefold()
