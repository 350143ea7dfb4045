"""One Postgres cluster."""

from __future__ import annotations

import os
import pwd
import secrets
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from deploy.services.system import HOST, ServiceError, find_free_ports, format_install_advice, run_command


def find_bin_directory() -> Path | None:
    """Debian does not put the server's programs on PATH."""
    if initdb := shutil.which("initdb"):
        return Path(initdb).resolve().parent
    initdb_paths = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    return max((path.parent for path in initdb_paths), key=lambda path: float(path.parent.name), default=None)


def find_missing_prerequisites() -> list[str]:
    """Return installation advice for each missing prerequisite."""
    if find_bin_directory():
        return []
    packages = "postgresql", "postgresql-server", "postgresql@18", "postgresql"
    return [format_install_advice("the Postgres server", *packages)]


def _get_server_account() -> pwd.struct_passwd | None:
    """Postgres refuses to run as root, so root runs it as another user."""
    if os.geteuid():
        return None
    accounts = {account.pw_name: account for account in pwd.getpwall()}
    return accounts.get("postgres") or accounts["nobody"]


@dataclass
class Database:
    directory: str
    port: int
    password: str

    @classmethod
    def create(cls) -> Database:
        # The postgres user may have no access to the checkout or to root's TMPDIR.
        owner = _get_server_account()
        directory = tempfile.mkdtemp(prefix="tocsin-postgres-", dir="/tmp" if owner else None)
        database = cls(directory, find_free_ports(1)[0], secrets.token_hex(12))
        Path(directory, "password").write_text(database.password)
        if owner:
            for path in (directory, Path(directory, "password")):
                os.chown(path, owner.pw_uid, owner.pw_gid)
        auth_options = ["--username=tocsin", "--pwfile=password", "--auth=scram-sha-256"]
        database._run_program("initdb", *auth_options, "--encoding=UTF8", "--locale=C", "--no-sync")
        with Path(directory, "data/postgresql.conf").open("a") as settings:
            settings.write(f"listen_addresses='{HOST}'\nport={database.port}\nunix_socket_directories=''\n")
        return database

    @property
    def url(self) -> str:
        return f"postgresql+psycopg://tocsin:{self.password}@{HOST}:{self.port}/postgres"

    def _run_program(self, program: str, *arguments: str) -> None:
        owner = _get_server_account()
        account = {"user": owner.pw_uid, "group": owner.pw_gid, "extra_groups": []} if owner else {}
        run_command(
            [Path(find_bin_directory() or "", program), "-D", "data", *arguments],
            cwd=self.directory,
            **account,
        )

    def _is_running(self) -> bool:
        try:
            self._run_program("pg_ctl", "status")
        except (ServiceError, FileNotFoundError):
            return False
        return True

    def start(self) -> None:
        if not self._is_running():
            self._run_program("pg_ctl", "start", "--wait", "--log=log")

    def stop(self, mode: str = "fast") -> None:
        if self._is_running():
            self._run_program("pg_ctl", "stop", "--wait", f"--mode={mode}")

    def remove(self) -> None:
        self.stop("immediate")
        shutil.rmtree(self.directory, ignore_errors=True)
