"""The pipeline's input and output records."""

from base64 import b64decode, b64encode
from datetime import datetime
from operator import not_
from typing import Any, Literal

from pydantic import BaseModel, Field, computed_field, field_serializer, model_validator

from tocsin.schemas.keys import Source, build_post_key, compute_fingerprint, get_base_key
from tocsin.schemas.taxonomy import slugify

_IDENTIFYING_FIELDS = ("created_at", "author", "author_id", "url", "lon", "lat", "place")


def build_unique_story(key: str) -> str:
    """Return a story shared only with the post's reposts. Texts contain no NUL, so none collides with it."""
    return compute_fingerprint(f"\0{key}")


class Post(BaseModel):
    """One post, from any platform. Fields that the input omits are null."""

    key: str = Field(description="Unique across platforms; the Kafka key and the archive's primary key.")
    source: Source
    id: str
    event: str | None = None
    created_at: datetime | None = None
    edited_at: datetime | None = Field(None, description="Of two versions of a key, the later edit wins.")
    replaces: list[str] = Field([], description="Keys of the earlier versions that this edit removes.")
    author: str | None = None
    author_id: str | None = None
    url: str | None = None
    lang: str | None = None
    lon: float | None = None
    lat: float | None = None
    place: str | None = None
    repost_of: str | None = Field(None, description="The id of the original, whose text this post has.")
    repost_of_author_id: str | None = Field(default=None, description="The `author_id` of the original.")
    repost_of_has_place: bool = Field(
        default=False, exclude_if=not_, description="The original has a `place`. Omitted if false."
    )
    story: str | None = Field(None, description="Before scoring, set only on a repost of a geotagged post.")
    text: str

    @property
    def base_key(self) -> str:
        return get_base_key(self.key)

    @property
    def original_key(self) -> str | None:
        """The key of the reposted post. A Mastodon boost has the `url` of its original."""
        return build_post_key(self.source, self.repost_of, self.url) if self.repost_of else None

    def is_same_post(self, archived: Post) -> bool:
        """Whether `archived`, which is stored under `base_key`, can be a version of this post."""
        if self.source == "mastodon":
            return self.url == archived.url
        return self.get_identity() == archived.get_identity()

    def get_identity(self) -> list[object]:
        """Return the fields that distinguish two table rows with the same `base_key`."""
        return [getattr(self, name) for name in _IDENTIFYING_FIELDS]


class Evidence(BaseModel):
    """A word that contributed to a type: `clean_text[start:end]`, counted in code points."""

    word: str
    start: int
    end: int
    weight: float


class Prediction(BaseModel):
    """The model's output for one text."""

    clean_text: str
    intent: str
    type: str
    intents: list[str] = Field(description="The roots of `types`.")
    types: list[str] = Field(description="Types above their threshold, best first, or else the top one.")
    scores: dict[str, float]
    priority: float | None = Field(description="Low 0.25, Medium 0.5, High 0.75, Critical 1.")
    actionable: bool
    review: bool = Field(description="The model does not support the language: scores are unreliable.")
    evidence: dict[str, list[Evidence]] | None = Field(None, description="By type, with `--explain`.")
    model: str


class Triage(Prediction, Post):
    """A scored post: the record on the output topics, and a row of the archive."""

    story: str = Field(description="Equal for copies of one post.")

    @property
    def topics(self) -> list[str]:
        """The output topics of this post, without their prefix."""
        flags = {"actionable": self.actionable, "review": self.review}
        return [*map(slugify, self.intents), *(topic for topic, is_set in flags.items() if is_set)]


class PostNotice(BaseModel):
    """A platform's notice about one post."""

    key: str
    source: Source
    id: str


class AccountNotice(BaseModel):
    """A platform's notice about the posts of one account."""

    source: Source
    author_id: str

    @property
    def key(self) -> str:
        """The Kafka key, which keeps the notices of one account in order."""
        return f"{self.source}:@{self.author_id}"


class Deletion(PostNotice):
    """This post was deleted or hidden. A key with no `~` suffix also names the keys that add one to it."""

    reversible: bool = Field(
        default=False, exclude_if=not_, description="The post was hidden, and a restoration may follow."
    )
    may_be_account: bool = Field(
        default=False, exclude_if=not_, description="`id` is either a post's or an account's: delete both."
    )


class Restoration(PostNotice):
    """A post that a reversible deletion removed is accepted again."""


class AccountDeletion(AccountNotice):
    """This account was deleted or hidden: remove its posts and their reposts, and refuse later ones."""

    at: datetime | None = Field(default=None, description="Of an account's notices, the latest applies.")
    resync: bool = Field(
        default=False,
        exclude_if=not_,
        description="The account stays active: remove its posts up to `at`, and refuse none.",
    )


class AccountRestoration(AccountNotice):
    """The posts of this account are accepted again."""

    at: datetime | None = Field(default=None, description="Of an account's notices, the latest applies.")


class GeoScrub(AccountNotice):
    """The author removed the locations of their posts, up to and including one id."""

    up_to_id: str


class PostGeoScrub(PostNotice):
    """The author removed the location of this post."""


class Skip(BaseModel):
    """A notice that requires no action, such as a rate limit or a like."""


class DeadLetter(BaseModel):
    """A rejected record."""

    reason: str = Field(description="A short fixed code, usable as a metric label.")
    detail: str = Field(description="The error message. Never contains the post's text.")
    position: str = Field(description="`file:line`, or `topic[partition]@offset`.")
    raw: bytes = Field(description="The original record, encoded as `raw_encoding`.")
    truncated: bool = Field(False, description="`raw` was truncated; the original is at `position`.")

    @computed_field(description="`base64` only where the bytes are not UTF-8.")  # type: ignore[prop-decorator]
    @property
    def raw_encoding(self) -> Literal["utf-8", "base64"]:
        return "utf-8" if self.raw.decode(errors="ignore").encode() == self.raw else "base64"

    @field_serializer("raw", when_used="json")
    def _encode_raw(self, raw: bytes) -> str:
        return (raw if self.raw_encoding == "utf-8" else b64encode(raw)).decode()

    @model_validator(mode="before")
    @classmethod
    def _decode_raw(cls, fields: dict[str, Any]) -> dict[str, Any]:
        if fields.get("raw_encoding") == "base64" and isinstance(fields.get("raw"), str):
            return fields | {"raw": b64decode(fields["raw"])}
        return fields


ComplianceNotice = Deletion | Restoration | AccountDeletion | AccountRestoration | GeoScrub | PostGeoScrub
Notice = ComplianceNotice | Skip | DeadLetter
Parsed = Post | Notice
Scored = Triage | Notice


# The field that wraps each notice in Tocsin's own messages.
NOTICE_NAMES: dict[type[ComplianceNotice], str] = {
    Deletion: "deletion",
    Restoration: "restoration",
    AccountDeletion: "account_deletion",
    AccountRestoration: "account_restoration",
    GeoScrub: "geo_scrub",
    PostGeoScrub: "post_geo_scrub",
}


def serialize_record(record: BaseModel) -> bytes:
    """Serialize `record` as one line of JSON, without a trailing newline."""
    return record.__pydantic_serializer__.to_json(record)
