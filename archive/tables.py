"""Table definitions. The migrations create the tables, and a test checks that both agree."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Double,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    literal_column,
    true,
)

metadata = MetaData()
Key = Text().with_variant(Text(collation="C"), "postgresql")  # fast comparison, in Python's sort order
Serial = BigInteger().with_variant(Integer(), "sqlite")

# The public table. No column depends on the time or order of arrival.
posts = Table(
    "posts",
    metadata,
    Column("key", Key, primary_key=True),
    Column("event", Text),
    Column("created_at", DateTime(timezone=True)),
    Column("story", Text, nullable=False),
    Column("intent", Text, nullable=False),
    Column("type", Text, nullable=False),
    Column("priority", Double),
    Column("actionable", Boolean, nullable=False),
    Column("review", Boolean, nullable=False),
    Column("model", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("record", Text, nullable=False),  # the Triage, byte for byte as on the topics
)

# One narrow row per post: its publishing state, and the columns that the board filters and sorts by.
entries = Table(
    "tocsin_entries",
    metadata,
    Column("seq", Serial, primary_key=True),  # order of first arrival; never updated
    Column("key", Key, nullable=False),
    Column("archived_at", BigInteger, nullable=False),  # Unix time of first arrival; never updated
    Column("at", BigInteger, nullable=False),  # the earlier of created_at, if known, and archived_at
    Column("version", Double, nullable=False),  # edited_at, or 0
    Column("origin", Text),  # the Kafka message that publishes this version
    Column("carried", Text, nullable=False),  # the topics of any version, as `topic:partition_count`
    Column("original", Key),  # the key of the reposted post
    Column("located_author", Key),  # the author's key, if the post has a location
    Column("urgency", Double, nullable=False),
    Column("event", Key, nullable=False),  # "" for none
    Column("intents", Key, nullable=False),  # a JSON list, like `types`
    Column("types", Key, nullable=False),
    Column("review", Boolean, nullable=False),
    Column("story", Key, nullable=False),
    Column("words", Key, nullable=False),  # normalized text for search
    Column("revision", Integer, nullable=False, server_default="1"),  # incremented when the record changes
    Column("alias", Key),  # the qualified key of a post that is stored under its base key
    Column("author", Key),  # the author's key
    Column("original_author", Key),  # the key of the reposted post's author
    Column("is_dated", Boolean, nullable=False, server_default=true()),  # created_at is known and plausible
    Index("tocsin_entries_key", "key", unique=True),
    Index("tocsin_entries_at", "at"),
    Index("tocsin_entries_story", "story", "at"),
    Index("tocsin_entries_urgency", "urgency", "at", "review", "event", "intents", "types", "story"),
    sqlite_autoincrement=True,  # never reuse a `seq`
)
for column in entries.c["original", "located_author", "alias", "author", "original_author"]:
    has_value = column.is_not(None)
    Index(f"tocsin_entries_{column.name}", column, sqlite_where=has_value, postgresql_where=has_value)

# A query can use a partial index only if it contains the same condition, with no bound parameter.
is_edited = entries.c.version > literal_column("0")
is_dated = entries.c.is_dated == true()
Index(
    "tocsin_entries_edited",
    *entries.c["original", "version"],
    sqlite_where=is_edited,
    postgresql_where=is_edited,
)
Index("tocsin_entries_dated", *entries.c["event", "at"], sqlite_where=is_dated, postgresql_where=is_dated)

entries_with_posts = entries.join(posts, posts.c.key == entries.c.key)

# Post counts per time bucket, for each bucket length in SPANS, so that a timeline never scans the posts.
# A post is counted under each of its types, and once under ANY_TYPE.
MINUTE_SPAN, HOUR_SPAN, TOTAL_SPAN = 60, 3600, 2**30  # seconds
SPANS = (MINUTE_SPAN, HOUR_SPAN, TOTAL_SPAN)
ANY_TYPE = ""
counts = Table(
    "tocsin_counts",
    metadata,
    Column("span", Integer, primary_key=True),
    Column("type", Key, primary_key=True),
    Column("at", BigInteger, primary_key=True),
    Column("event", Key, primary_key=True),
    Column("intents", Key, primary_key=True),
    Column("review", Boolean, primary_key=True),
    Column("posts", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

# The notices that also apply to posts that arrive later. `notice_log.py` describes the columns.
deletions = Table(
    "tocsin_deletions",
    metadata,
    Column("key", Key, primary_key=True),
    Column("value", Text, nullable=False),
    Column("at", Double),
    Column("has_matched", Boolean, nullable=False),
    Column("seq", BigInteger, nullable=False),  # counted separately for each value of `has_matched`
    Column("archived_at", BigInteger, nullable=False),
    Index("tocsin_deletions_seq", "has_matched", "seq"),
)

# The keys whose current record, or tombstone, a worker has yet to send to the topics in `carried`.
pending = Table(
    "tocsin_pending",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("key", Key, nullable=False),
    Column("carried", Text, nullable=False),
    Column("cause", Text),  # `Message.update`
    sqlite_autoincrement=True,
)

# The dead letters of embedded replays. Workers send theirs to Kafka.
dead_letters = Table(
    "tocsin_dead",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("digest", Key, nullable=False),
    Column("record", Text, nullable=False),
    Column("archived_at", BigInteger, nullable=False, server_default="0"),
    Index("tocsin_dead_digest", "digest", unique=True),
)

# The posts and accounts that each dead letter, of a replay or of a worker, refers to.
dead_references = Table(
    "tocsin_dead_references",
    metadata,
    Column("key", Key, primary_key=True),
    Column("digest", Key, primary_key=True),
    Column("carried", Text, nullable=False),
    Column("archived_at", BigInteger, nullable=False),
    Index("tocsin_dead_references_digest", "digest"),
    Index("tocsin_dead_references_archived_at", "archived_at"),
)

settings = Table(
    "tocsin_settings",
    metadata,
    Column("key", Key, primary_key=True),
    Column("value", Text, nullable=False),
)
