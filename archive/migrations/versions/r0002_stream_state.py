"""Create the tables for the stream's identity and its input offsets."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade(schema: str | None) -> None:
    op.create_table(
        "tocsin_stream",
        sa.Column("cluster_id", sa.Text, primary_key=True),
        sa.Column("group_id", sa.Text, primary_key=True),
        sa.Column("prefix", sa.Text, primary_key=True),
        schema=schema,
    )
    op.create_table(
        "tocsin_offsets",
        sa.Column("topic", sa.Text, primary_key=True),
        sa.Column("partition_index", sa.Integer, primary_key=True),
        sa.Column("topic_id", sa.Text, nullable=False),
        sa.Column("epoch", sa.Text, nullable=False),
        sa.Column("next_offset", sa.BigInteger, nullable=False),
        sa.Column("record_index", sa.Integer, nullable=False),
        sa.Column("pending_commit", sa.Text),
        schema=schema,
    )
