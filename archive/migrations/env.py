"""The Alembic environment. `tocsin.archive.schema` supplies the connection and owns the transaction."""

from alembic import context

attributes = context.config.attributes
context.configure(**attributes["context"])
with context.begin_transaction():
    context.run_migrations(schema=attributes["context"]["version_table_schema"])
