"""Add the pending queue, the author columns, dead letter references and settings. Bound the deletions."""

import re
import time
from collections.abc import Iterator, Sequence
from typing import Any

import orjson
import sqlalchemy as sa
from alembic import context, op

from tocsin.archive.bulk import build_in_condition
from tocsin.archive.references import find_references
from tocsin.schemas.keys import build_post_key
from tocsin.schemas.records import DeadLetter

revision = "0003"
down_revision = "0002"

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_PAGE_SIZE = 200


def upgrade(schema: str | None) -> None:
    _create_tables(schema)
    for column in (
        sa.Column("revision", sa.Integer, nullable=False, server_default="1"),
        sa.Column("alias", Key),
        sa.Column("author", Key),
        sa.Column("original_author", Key),
        sa.Column("is_dated", sa.Boolean, nullable=False, server_default=sa.true()),
    ):
        op.add_column("tocsin_entries", column, schema=schema)
    archived_at = sa.Column("archived_at", sa.BigInteger, nullable=False, server_default="0")
    op.add_column("tocsin_dead", archived_at, schema=schema)
    if not context.is_offline_mode():  # the offline SQL is for a new archive
        _convert_rows(op.get_bind(), schema)
    op.drop_column("tocsin_entries", "options", schema=schema)
    op.drop_table("tocsin_scrubs", schema=schema)
    op.drop_table("tocsin_deletions", schema=schema)
    op.rename_table("tocsin_notices", "tocsin_deletions", schema=schema)
    op.create_index("tocsin_deletions_seq", "tocsin_deletions", ["has_matched", "seq"], schema=schema)
    for name, columns, condition in (
        *((name, [name], sa.column(name).is_not(None)) for name in ("alias", "author", "original_author")),
        ("edited", ["original", "version"], sa.text("version > 0")),
        ("dated", ["event", "at"], sa.column("is_dated") == sa.true()),
    ):
        op.create_index(
            f"tocsin_entries_{name}",
            "tocsin_entries",
            columns,
            schema=schema,
            sqlite_where=condition,
            postgresql_where=condition,
        )


def _create_tables(schema: str | None) -> None:
    op.create_table(
        "tocsin_notices",
        sa.Column("key", Key, primary_key=True),
        sa.Column("value", sa.Text, nullable=False),
        sa.Column("at", sa.Double),
        sa.Column("has_matched", sa.Boolean, nullable=False),
        sa.Column("seq", sa.BigInteger, nullable=False),
        sa.Column("archived_at", sa.BigInteger, nullable=False),
        schema=schema,
    )
    op.create_table(
        "tocsin_pending",
        sa.Column("seq", Serial, sa.Identity(), primary_key=True),
        sa.Column("key", Key, nullable=False),
        sa.Column("carried", sa.Text, nullable=False),
        sa.Column("cause", sa.Text),
        sqlite_autoincrement=True,
        schema=schema,
    )
    op.create_table(
        "tocsin_dead_references",
        sa.Column("key", Key, primary_key=True),
        sa.Column("digest", Key, primary_key=True),
        sa.Column("carried", sa.Text, nullable=False),
        sa.Column("archived_at", sa.BigInteger, nullable=False),
        sa.Index("tocsin_dead_references_digest", "digest"),
        sa.Index("tocsin_dead_references_archived_at", "archived_at"),
        schema=schema,
    )
    op.create_table(
        "tocsin_settings",
        sa.Column("key", Key, primary_key=True),
        sa.Column("value", sa.Text, nullable=False),
        schema=schema,
    )


def _convert_rows(connection: sa.Connection, schema: str | None) -> None:
    metadata = sa.MetaData(schema=schema)
    metadata.reflect(connection, only=lambda name, _: name == "posts" or name.startswith("tocsin_"))
    tables = {table.name.removeprefix("tocsin_"): table for table in metadata.tables.values()}
    _convert_entries(connection, tables)
    _convert_notices(connection, tables)
    _convert_dead_letters(connection, tables)
    _convert_scoring_options(connection, tables)


def _convert_entries(connection: sa.Connection, tables: dict[str, sa.Table]) -> None:
    entries, posts = tables["entries"], tables["posts"]
    is_postgres = connection.dialect.name == "postgresql"
    record = sa.cast(posts.c.record, sa.JSON) if is_postgres else sa.type_coerce(posts.c.record, sa.JSON)
    connection.execute(
        sa.update(entries)
        .where(posts.c.key == entries.c.key)
        .values(
            author=record["source"].as_string() + ":" + record["author_id"].as_string(),
            is_dated=sa.func.coalesce(
                sa.extract("epoch", posts.c.created_at) <= entries.c.archived_at + 3600, False
            ),
        )
    )
    query = sa.select(entries.c.seq, posts.c.record).join(posts, posts.c.key == entries.c.key)
    for page in _iter_pages(connection, query.where(entries.c.key.startswith("mastodon:")), entries.c.seq):
        keys = []
        for seq, serialized in page:
            post = orjson.loads(serialized)
            alias, original = (
                id and build_post_key("mastodon", id, post["url"]) for id in (post["id"], post["repost_of"])
            )
            keys.append({"target": seq, "alias": alias if post["url"] else None, "original": original})
        connection.execute(sa.update(entries).where(entries.c.seq == sa.bindparam("target")), keys)


def _convert_notices(connection: sa.Connection, tables: dict[str, sa.Table]) -> None:
    deletions, scrubs, notices = tables["deletions"], tables["scrubs"], tables["notices"]
    rank = sa.func.row_number().over(
        partition_by=scrubs.c.author,
        order_by=(sa.func.length(scrubs.c.up_to_id).desc(), scrubs.c.up_to_id.desc()),
    )
    ranked = sa.select(scrubs, rank.label("rank")).subquery()
    old_notices = sa.union(
        sa.select(("post " + deletions.c.key).label("key"), sa.literal("deleted").label("value")),
        sa.select("account_locations " + ranked.c.author, ranked.c.up_to_id).where(ranked.c.rank == 1),
    ).subquery()
    query = sa.select(old_notices, sa.true(), sa.func.row_number().over(), sa.literal(int(time.time())))
    connection.execute(
        sa.insert(notices).from_select(["key", "value", "has_matched", "seq", "archived_at"], query)
    )
    # Revision 0001 does not record whether a tombstone was sent, and none was after a replay's deletion.
    tombstones = sa.select(deletions.c.key, deletions.c.carried).where(deletions.c.carried != "")
    connection.execute(sa.insert(tables["pending"]).from_select(["key", "carried"], tombstones))


def _convert_dead_letters(connection: sa.Connection, tables: dict[str, sa.Table]) -> None:
    dead, deletions, now = tables["dead"], tables["deletions"], int(time.time())
    connection.execute(sa.update(dead).values(archived_at=now))
    for page in _iter_pages(connection, sa.select(dead.c.seq, dead.c.digest, dead.c.record), dead.c.seq):
        for seq, digest, record in page:
            letter = DeadLetter(**orjson.loads(record))
            if not (keys := find_references(letter.raw)):
                continue
            if connection.scalar(
                sa.select(sa.exists().where(build_in_condition(connection, deletions.c.key, keys)))
            ):
                erased = letter.model_copy(update={"raw": b"", "truncated": True}).model_dump_json()
                connection.execute(sa.update(dead).where(dead.c.seq == seq).values(record=erased))
            else:
                new_rows = [{"key": key, "digest": digest, "carried": "", "archived_at": now} for key in keys]
                connection.execute(sa.insert(tables["dead_references"]), new_rows)


def _convert_scoring_options(connection: sa.Connection, tables: dict[str, sa.Table]) -> None:
    """Keep the model and options of the last replay. The model's directory was not recorded."""
    entries, posts = tables["entries"], tables["posts"]
    query = sa.select(posts.c.model, entries.c.options).join(entries, posts.c.key == entries.c.key)
    last = connection.execute(
        query.where(entries.c.origin.is_(None)).order_by(entries.c.seq.desc()).limit(1)
    ).first()
    if last:
        model = "bundled" if last.model.startswith("trecis@") else None
        match = re.fullmatch(r"sensitivity (\S+), explain (\w+)", last.options)
        scoring = {"sensitivity": float(match[1]), "explain": match[2] == "True"} if match else {}
        settings = {
            "scoring": orjson.dumps({"model": model, "model_name": last.model, **scoring}).decode(),
            "change_id": revision,
        }
        connection.execute(
            sa.insert(tables["settings"]), [{"key": key, "value": value} for key, value in settings.items()]
        )


def _iter_pages(
    connection: sa.Connection, query: sa.Select[*tuple[Any, ...]], seq: sa.ColumnElement[int]
) -> Iterator[Sequence[Any]]:
    last_seq = 0
    while page := connection.execute(query.where(seq > last_seq).order_by(seq).limit(_PAGE_SIZE)).all():
        yield page
        last_seq = page[-1].seq
