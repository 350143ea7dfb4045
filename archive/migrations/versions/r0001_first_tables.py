"""Create the initial tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade(schema: str | None) -> None:
    op.create_table(
        "posts",
        sa.Column("key", Key, primary_key=True),
        sa.Column("event", sa.Text),
        sa.Column("created_at", sa.DateTime(timezone=True)),
        sa.Column("story", sa.Text, nullable=False),
        sa.Column("intent", sa.Text, nullable=False),
        sa.Column("type", sa.Text, nullable=False),
        sa.Column("priority", sa.Double),
        sa.Column("actionable", sa.Boolean, nullable=False),
        sa.Column("review", sa.Boolean, nullable=False),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("record", sa.Text, nullable=False),
        schema=schema,
    )
    op.create_table(
        "tocsin_entries",
        sa.Column("seq", Serial, sa.Identity(), primary_key=True),
        sa.Column("key", Key, nullable=False),
        sa.Column("archived_at", sa.BigInteger, nullable=False),
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Column("version", sa.Double, nullable=False),
        sa.Column("origin", sa.Text),
        sa.Column("options", sa.Text, nullable=False),
        sa.Column("carried", sa.Text, nullable=False),
        sa.Column("original", Key),
        sa.Column("located_author", Key),
        sa.Column("urgency", sa.Double, nullable=False),
        sa.Column("event", Key, nullable=False),
        sa.Column("intents", Key, nullable=False),
        sa.Column("types", Key, nullable=False),
        sa.Column("review", sa.Boolean, nullable=False),
        sa.Column("story", Key, nullable=False),
        sa.Column("words", Key, nullable=False),
        sa.Index("tocsin_entries_key", "key", unique=True),
        sa.Index("tocsin_entries_at", "at"),
        sa.Index("tocsin_entries_story", "story", "at"),
        sa.Index("tocsin_entries_urgency", "urgency", "at", "review", "event", "intents", "types", "story"),
        _build_partial_index("original"),
        _build_partial_index("located_author"),
        sqlite_autoincrement=True,
        schema=schema,
    )
    op.create_table(
        "tocsin_counts",
        sa.Column("span", sa.Integer, primary_key=True),
        sa.Column("type", Key, primary_key=True),
        sa.Column("at", sa.BigInteger, primary_key=True),
        sa.Column("event", Key, primary_key=True),
        sa.Column("intents", Key, primary_key=True),
        sa.Column("review", sa.Boolean, primary_key=True),
        sa.Column("posts", sa.BigInteger, nullable=False),
        sqlite_with_rowid=False,
        schema=schema,
    )
    op.create_table(
        "tocsin_deletions",
        sa.Column("key", Key, primary_key=True),
        sa.Column("cause", Key, primary_key=True),
        sa.Column("carried", sa.Text, nullable=False),
        sa.Index("tocsin_deletions_cause", "cause"),
        schema=schema,
    )
    op.create_table(
        "tocsin_scrubs",
        sa.Column("author", Key, primary_key=True),
        sa.Column("up_to_id", sa.Text, primary_key=True),
        schema=schema,
    )
    op.create_table(
        "tocsin_dead",
        sa.Column("seq", Serial, sa.Identity(), primary_key=True),
        sa.Column("digest", Key, nullable=False),
        sa.Column("record", sa.Text, nullable=False),
        sa.Index("tocsin_dead_digest", "digest", unique=True),
        schema=schema,
    )


def _build_partial_index(column: str) -> sa.Index:
    has_value = sa.text(f"{column} IS NOT NULL")
    return sa.Index(f"tocsin_entries_{column}", column, sqlite_where=has_value, postgresql_where=has_value)
