"""Create .venv with the Python version in .python-version, unless it already has that version.

This script runs on any Python 3.9+.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

VERSION = Path(__file__).resolve().parents[1].joinpath(".python-version").read_text().strip()
VERSION_CHECK = f"import sys; sys.exit(not sys.version.startswith('{VERSION}.'))"
# A Python that was built from source, or Debian's without python3-venv, may lack these.
MODULE_CHECK = "import compression.zstd, ensurepip, sqlite3, ssl"
# Fail within seconds on an unreachable network. These limit idle time, not a download's duration.
NETWORK_SETTINGS = {
    "PIP_RETRIES": "0",
    "PIP_DEFAULT_TIMEOUT": "10",
    "UV_HTTP_RETRIES": "0",
    "UV_HTTP_TIMEOUT": "10",
}


def run_quietly(*command: str) -> bool:
    """Return whether the command exists and exits with status 0."""
    if not shutil.which(command[0]):
        return False
    return subprocess.run(command, capture_output=True, env=os.environ | NETWORK_SETTINGS).returncode == 0


def is_venv_current() -> bool:
    return Path(".venv/bin/pip").exists() and run_quietly(".venv/bin/python", "-c", VERSION_CHECK)


def create_with_installed_python() -> bool:
    return any(
        run_quietly(python, "-c", f"{MODULE_CHECK}; {VERSION_CHECK}")
        and run_quietly(python, "-m", "venv", "--clear", ".venv")
        for python in (sys.executable, f"python{VERSION}")
    )


def create_with_uv() -> bool:
    """uv downloads the interpreter. If uv is not on PATH, a temporary copy is installed with pip."""
    with tempfile.TemporaryDirectory() as directory:
        uv = shutil.which("uv")
        if not uv:
            uv = f"{directory}/bin/uv"
            pip_install = f"{directory}/bin/pip", "install", "--only-binary=:all:", "uv"
            if not (run_quietly(sys.executable, "-m", "venv", directory) and run_quietly(*pip_install)):
                return False
        options = "--clear", "--seed", "--no-project", "--managed-python"
        return run_quietly(uv, "venv", *options, "--python", VERSION, ".venv")


if __name__ == "__main__" and not (is_venv_current() or create_with_installed_python() or create_with_uv()):
    sys.exit(
        f"Tocsin needs Python {VERSION} with venv, ssl, sqlite3 and zstd. None is on PATH, and uv could not "
        f"download one: install it, or run make PYTHON=/path/to/python{VERSION}"
    )
