"""Links and options in the docs exist, and the commands that need no server succeed."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from tests.support.commands import ROOT, TOCSIN
from tocsin.cli.main import app

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SERVER_COMMAND_PATTERN = re.compile(r"tocsin (worker|surge|board)|--kafka|postgresql:|DATA")


def find_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def test_relative_links_resolve():
    pattern = re.compile(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)")
    links = [(page, *link) for page in PAGES for link in pattern.findall(page.read_text("utf-8"))]
    assert links
    for page, path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists(), (page.name, path)
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]
            assert anchor in anchors, (page.name, path)


def find_invocations(page):
    """Return (command name, arguments) for each `tocsin` command line in `page`."""
    code = "\n".join([*find_code_blocks(page, "sh"), *re.findall(r"`([^`\n]+)`", page.read_text("utf-8"))])
    return re.findall(r"(?:^|[ /])tocsin (\w+)(.*)", code.replace("-n tocsin", ""), re.MULTILINE)


def test_commands_and_their_options_exist():
    commands = typer.main.get_command(app).commands
    invocations = [(page, *invocation) for page in PAGES for invocation in find_invocations(page)]
    assert invocations
    for page, name, arguments in invocations:
        options = {option for parameter in commands[name].params for option in parameter.opts}
        assert set(re.findall(r"--[\w-]+", arguments)) <= options | {"--help"}, (page.name, name)


@pytest.mark.slow
def test_the_commands_that_need_no_server_run(tmp_path):
    for directory in "examples", "stream":
        (tmp_path / directory).symlink_to(ROOT / directory)
    pages = sorted(PAGES, key=lambda page: page.name != "replay.md")  # other pages use its output
    lines = [line for page in pages for block in find_code_blocks(page, "sh") for line in block.splitlines()]
    commands = [
        line for line in lines if line.startswith("tocsin ") and not SERVER_COMMAND_PATTERN.search(line)
    ]
    commands += [
        shlex.join([sys.executable, "-c", code])
        for code in find_code_blocks(ROOT / "docs" / "training.md", "python")
    ]
    assert len(commands) >= 6
    environment = os.environ | {"PATH": f"{Path(TOCSIN).parent}{os.pathsep}{os.environ['PATH']}"}
    for command in commands:
        result = subprocess.run(command, shell=True, cwd=tmp_path, env=environment, capture_output=True)
        assert result.returncode == 0, (command, result.stderr)
