"""What the Makefile runs before .venv exists: deploy/create_venv.py and deploy/services."""

import shutil
import subprocess
import sys

import pytest

from tests.support.commands import ROOT

VERSION = (ROOT / ".python-version").read_text().strip()


@pytest.fixture
def checkout(tmp_path):
    """A copy without .services, and an empty `bin` directory that serves as PATH."""
    shutil.copytree(ROOT / "deploy", tmp_path / "deploy", ignore=shutil.ignore_patterns(".env"))
    for name in ("Makefile", ".python-version"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "bin").mkdir()
    return tmp_path


def write_script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def run_make(checkout, target):
    command = [shutil.which("make"), target, f"PYTHON={sys.executable} -S"]  # -S: standard library only
    environment = {"PATH": str(checkout / "bin")}
    return subprocess.run(command, cwd=checkout, env=environment, capture_output=True, text=True)


def create_outdated_venv(checkout):
    for name in ("python", "pip"):
        write_script(checkout / ".venv/bin" / name, "exit 1")
    for name in ("pyvenv.cfg", "base"):
        (checkout / ".venv" / name).touch()


@pytest.mark.slow
def test_a_venv_of_another_python_is_replaced_and_a_current_one_is_kept(checkout):
    create_outdated_venv(checkout)
    assert run_make(checkout, ".venv/pyvenv.cfg").returncode == 0
    assert not (checkout / ".venv/base").exists()
    version = subprocess.check_output([checkout / ".venv/bin/python", "--version"], text=True)
    assert version.startswith(f"Python {VERSION}.")

    (checkout / ".venv/base").touch()
    assert run_make(checkout, ".venv/pyvenv.cfg").returncode == 0
    assert (checkout / ".venv/base").exists()


def test_an_unavailable_python_is_reported_in_one_line_and_keeps_the_venv(checkout):
    create_outdated_venv(checkout)
    (checkout / ".python-version").write_text("3.99\n")
    write_script(checkout / "bin/uv", "echo 'download failed' >&2; exit 2")
    result = run_make(checkout, ".venv/pyvenv.cfg")
    message, make_status = result.stderr.splitlines()
    assert message.startswith("Tocsin needs Python 3.99")
    assert make_status.endswith("Error 1")
    assert (checkout / ".venv/base").exists()


def test_make_services_says_how_to_install_missing_prerequisites(checkout):
    write_script(checkout / "bin/java", """echo 'openjdk version "21.0.2"' >&2""")
    result = run_make(checkout, "services")
    assert result.returncode != 0
    assert "Java 25 or later (found 21)" in result.stderr
    assert "apt-get install openjdk-25-jre-headless" in result.stderr
    assert "conda-forge openjdk=25" in result.stderr
    assert "apt-get install maven" in result.stderr
    assert not (checkout / ".services").exists()
