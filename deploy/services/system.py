"""Paths, ports and subprocess helpers for both servers."""

from __future__ import annotations

import socket
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

HOST = "127.0.0.1"
STATE_DIRECTORY = Path(__file__).resolve().parents[2] / ".services"
ENV_FILE = STATE_DIRECTORY / "env"


class ServiceError(Exception):
    """A server cannot start. The message names the fix."""


def format_install_advice(program: str, debian: str, fedora: str, brew: str, conda: str) -> str:
    """The other parameters are the package name of `program` in each package manager."""
    prefix = f"$HOME/.local/opt/{conda.partition('=')[0]}"
    return (
        f"Missing: {program}. Install it with one of:\n"
        f"  Debian 13, Ubuntu:  sudo apt-get install {debian}\n"
        f"  Fedora:             sudo dnf install {fedora}\n"
        f'  macOS:              brew install {brew} && export PATH="$(brew --prefix {brew})/bin:$PATH"\n'
        f'  Other, or no root:  micromamba create -y -p "{prefix}" -c conda-forge {conda} '
        f'&& export PATH="{prefix}/bin:$PATH"'
    )


def find_free_ports(count: int) -> list[int]:
    listeners = [socket.create_server((HOST, 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in listeners]
    for listener in listeners:
        listener.close()
    return ports


def run_command(command: Sequence[str | Path], **options: Any) -> None:
    """Run `command` silently. If it fails, raise `ServiceError` with its output."""
    result = subprocess.run(command, capture_output=True, text=True, **options)
    if result.returncode:
        raise ServiceError(f"{Path(command[0]).name} failed:\n{(result.stdout + result.stderr)[-3000:]}")
