"""`make services` and `make services-down`. Both are idempotent."""

from __future__ import annotations

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TypeVar

from deploy.services import broker, database
from deploy.services.broker import Broker
from deploy.services.database import Database
from deploy.services.system import ENV_FILE, STATE_DIRECTORY, ServiceError

Server = TypeVar("Server", Broker, Database)


def get_state_path(server_class: type[Server]) -> Path:
    return STATE_DIRECTORY / f"{server_class.__name__.lower()}.json"


def write_private_file(path: Path, text: str) -> None:
    path.touch(mode=0o600)
    path.write_text(text)


def load_server(server_class: type[Server]) -> Server | None:
    path = get_state_path(server_class)
    if not path.exists():
        return None
    server = server_class(*json.loads(path.read_text()).values())
    return server if Path(server.directory).is_dir() else None  # a reboot may have emptied /tmp


def start_server(server_class: type[Server]) -> Server:
    server = load_server(server_class) or server_class.create()
    write_private_file(get_state_path(server_class), json.dumps(asdict(server)))
    server.start()
    return server


def remove_server(server_class: type[Server]) -> None:
    if server := load_server(server_class):
        server.remove()
    get_state_path(server_class).unlink(missing_ok=True)


def start_services() -> None:
    if advice := broker.find_missing_prerequisites() + database.find_missing_prerequisites():
        raise ServiceError("\n".join(advice))
    STATE_DIRECTORY.mkdir(exist_ok=True)
    postgres, kafka = start_server(Database), start_server(Broker)
    write_private_file(ENV_FILE, f"TOCSIN_KAFKA={kafka.address}\nTOCSIN_ARCHIVE={postgres.url}\n")
    print(f"Kafka is on port {kafka.port} and Postgres on {postgres.port}. To use them with Tocsin:")
    print("  set -a; . .services/env; set +a")


def remove_services() -> None:
    ENV_FILE.unlink(missing_ok=True)
    remove_server(Broker)
    remove_server(Database)
    print("Kafka and Postgres are stopped, and their data is deleted.")


if __name__ == "__main__":
    actions = {"up": start_services, "down": remove_services}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=actions)
    try:
        actions[parser.parse_args().action]()
    except ServiceError as error:
        sys.exit(str(error))
