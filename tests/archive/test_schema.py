import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import inspect, make_url

from tests.support.archives import build_deletion, build_triage, read_keys, run_sql
from tests.support.commands import run_tocsin
from tocsin.archive import Archive, schema, tables
from tocsin.archive.database import Database
from tocsin.schemas.errors import TocsinError


def test_migrations_match_the_table_definitions(archive):
    scripts = ScriptDirectory(Path(schema.__file__).with_name("migrations"))
    assert [script.revision for script in scripts.walk_revisions()][::-1] == schema.REVISIONS
    with archive.database.connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "tocsin_version"})
        assert compare_metadata(context, tables.metadata) == []


@pytest.mark.slow
def test_concurrent_processes_migrate_once(address):
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: run_tocsin("migrate", "--archive", address), range(3)))
    assert [result.returncode for result in results] == [0, 0, 0]
    assert sum("is now" in result.stderr for result in results) == 1


def test_tables_of_another_application_are_not_modified(address):
    statements = "CREATE TABLE posts (title text)", "CREATE TABLE alembic_version (version_num text)"
    run_sql(address, *statements, "INSERT INTO posts VALUES ('existing')")
    with pytest.raises(TocsinError, match="a table named posts that Tocsin did not create"):
        Archive(address)
    if "://" in address:
        with Archive(address, "Schema With Spaces") as archive:
            archive.write_batch([build_triage(1), build_triage(2), build_deletion(2)])
            assert read_keys(archive) == ["x:1"]
    with closing(Database(address)) as database, database.connect() as connection:
        assert sorted(inspect(connection).get_table_names()) == ["alembic_version", "posts"]
    assert run_sql(address, "SELECT * FROM posts") == [("existing",)]


def test_archive_with_an_unknown_revision_is_rejected(archive, address):
    run_sql(address, "UPDATE tocsin_version SET version_num = '9999'")
    with pytest.raises(TocsinError, match=r"A newer Tocsin.*revision 9999"):
        Archive(address)


def test_role_without_create_privilege_works_after_running_the_printed_sql(postgres):
    role = f"test_{uuid.uuid4().hex}"
    run_sql(postgres, f"CREATE ROLE {role} LOGIN PASSWORD 'hunter2'")
    restricted_url = (
        make_url(postgres).set(username=role, password="hunter2").render_as_string(hide_password=False)
    )
    try:
        with pytest.raises(TocsinError, match=r"permission denied.*tocsin migrate"):
            Archive(restricted_url, "triage")
        sql = run_tocsin("migrate", "--archive", postgres, "--schema", "triage", "--sql").stdout
        grants = "USAGE ON SCHEMA", "SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA"
        run_sql(postgres, sql, *(f"GRANT {grant} triage TO {role}" for grant in grants))
        with Archive(restricted_url, "triage") as archive:
            archive.write_batch([build_triage(1), build_triage(2)])
            archive.write_batch([build_deletion(2)])
            assert read_keys(archive) == ["x:1"]
    finally:
        run_sql(postgres, f"DROP OWNED BY {role}", f"DROP ROLE {role}")


@pytest.mark.parametrize(
    ("template", "expected_message"),
    [
        ("postgresql://tocsin:hunter2@{server}/postgres", "password authentication failed"),
        ("postgres://tocsin@{server}/postgres?password=hunter2", "password authentication failed"),
        ("postgresql://tocsin:open@hunter2@{server}/postgres", "%40"),
        ("postgresql://tocsin:hunter2/postgres", "malformed"),
        ("postgresql:/tocsin:hunter2@{server}", "not a URL"),
        ("mysql://tocsin:hunter2@{server}/postgres", "must start with"),
    ],
)
def test_invalid_address_error_is_one_line_without_the_password(postgres, template, expected_message):
    url = make_url(postgres)
    with pytest.raises(TocsinError, match=expected_message) as error:
        Archive(template.format(server=f"{url.host}:{url.port}"))
    assert "hunter2" not in str(error.value)
    assert "\n" not in str(error.value)


def test_database_that_is_not_utf8_is_refused(postgres):
    name = f"test_{uuid.uuid4().hex}"
    with closing(Database(postgres)) as database, database.connect() as connection:
        connection.execution_options(isolation_level="AUTOCOMMIT")
        connection.exec_driver_sql(f"CREATE DATABASE {name} ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
        try:
            with pytest.raises(TocsinError, match=r"has the encoding LATIN1.*ENCODING 'UTF8'"):
                Archive(make_url(postgres).set(database=name).render_as_string(hide_password=False))
        finally:
            connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")
