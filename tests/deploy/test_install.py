"""Each installation method, into an empty environment outside the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import pytest
import yaml

from deploy.services.system import HOST, find_free_ports
from tests.support.commands import ROOT, SAMPLE
from tests.support.harness import wait_until

pytestmark = pytest.mark.slow

NETWORK_AUDIT_HOOK = """
import os, sys

def audit_event(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise SystemExit(f"unexpected network access: {arguments}")
    # onnxruntime sends telemetry from C++, which an audit hook cannot observe.
    if event == "import" and arguments[0] == "onnxruntime" and os.getenv("ORT_DISABLE_TELEMETRY") != "1":
        raise SystemExit("onnxruntime was imported without ORT_DISABLE_TELEMETRY=1")

sys.addaudithook(audit_event)
"""
ENVIRONMENT = {
    name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "TOCSIN", "ORT_"))
}


def run_command(*command, cwd, **variables):
    result = subprocess.run(command, cwd=cwd, env=ENVIRONMENT | variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr[-2000:]
    return result.stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A git repository with the working tree's files, including uncommitted changes."""
    directory = tmp_path_factory.mktemp("clone")
    for name in run_command(
        "git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT
    ).splitlines():
        if (ROOT / name).is_file():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, directory / name)
    git_options = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], [*git_options, "commit", "-m", "now"]):
        run_command("git", *command, cwd=directory)
    return directory


@pytest.fixture(scope="module")
def offline_pip_settings(clone, tmp_path_factory):
    """pip settings that install from one directory of wheels, so that each is downloaded once."""
    wheels = tmp_path_factory.mktemp("wheels")
    options = ["--wheel-dir", wheels, "--constraint", "constraints.txt"]
    run_command(sys.executable, "-m", "pip", "wheel", *options, ".[surge]", "setuptools", cwd=clone)
    return {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheels), "PIP_COMPILE": "0"}


@pytest.fixture(scope="module")
def wheel(offline_pip_settings):
    (path,) = Path(offline_pip_settings["PIP_FIND_LINKS"]).glob("tocsin-*.whl")
    return path


def test_the_wheel_contains_every_source_file_under_one_top_level_name(clone, wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert {name.split("/")[0] for name in names if ".dist-info/" not in name} == {"tocsin"}
    sources = run_command(
        "git", "ls-files", "archive", "board", "cli", "ingest", "model", "schemas", "stream", cwd=clone
    ).splitlines()
    assert {f"tocsin/{name}" for name in sources} <= set(names)


@pytest.mark.parametrize("method", ["wheel", "git"])
def test_an_install_works_with_no_torch_and_no_network(clone, offline_pip_settings, wheel, method, tmp_path):
    run_command(sys.executable, "-m", "venv", "--without-pip", "env", cwd=tmp_path)
    requirement = wheel if method == "wheel" else f"git+{clone.as_uri()}"
    run_command(
        sys.executable,
        "-m",
        "pip",
        "--python",
        "env",
        "install",
        requirement,
        cwd=tmp_path,
        **offline_pip_settings,
    )
    (packages,) = tmp_path.glob("env/lib/python*/site-packages")
    assert not (packages / "torch").exists()
    (tmp_path / "sitecustomize.py").write_text(NETWORK_AUDIT_HOOK)

    def run_installed_tocsin(*arguments):
        return json.loads(run_command("env/bin/tocsin", *arguments, cwd=tmp_path, PYTHONPATH=str(tmp_path)))

    assert (
        run_installed_tocsin("classify", "--text", "@fire we are trapped")["clean_text"] == "we are trapped"
    )
    counts = run_installed_tocsin(
        "replay", packages / "tocsin" / SAMPLE.relative_to(ROOT), "--out", "out", "--json"
    )
    assert counts["new"] == SAMPLE.read_bytes().count(b"\n")


@pytest.fixture
def image(clone, offline_pip_settings, tmp_path):
    """The bin directory that the Dockerfile's install command creates from the build context."""
    context = tmp_path / "context"
    context.mkdir()
    for name in re.findall(r"^!(.+)", (clone / "deploy/Dockerfile.dockerignore").read_text(), re.MULTILINE):
        (shutil.copytree if (clone / name).is_dir() else shutil.copy)(clone / name, context / name)
    dockerfile = (clone / "deploy/Dockerfile").read_text().replace("\\\n", "")
    (install,) = re.findall(r"^RUN --mount=\S+ (.*pip install.*)", dockerfile, re.MULTILINE)
    (device,) = re.findall(r"^ARG DEVICE=(.*)", dockerfile, re.MULTILINE)
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    install = install.replace("/opt/tocsin", str(tmp_path / "image"))
    run_command("sh", "-c", install, cwd=context, DEVICE=device, PATH=path, **offline_pip_settings)
    return tmp_path / "image" / "bin"


def test_the_image_runs_the_services_of_the_compose_file(image, kafka, postgres, prefix, tmp_path):
    """Use Compose's commands, environment and health checks, overriding only addresses and secrets."""
    services = yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())["services"]
    overrides = {
        "TOCSIN_KAFKA": kafka,
        "TOCSIN_ARCHIVE": postgres,
        "TOCSIN_TOKEN": "test-token",
        "PGPASSWORD": "",
    }
    overrides |= {"TOCSIN_HOST": HOST, "TOCSIN_METRICS_HOST": HOST}
    cleanup = ExitStack()

    def start_service(name, port):
        compose_variables = services[name]["environment"]
        default_port = compose_variables.get("TOCSIN_METRICS_PORT") or compose_variables["TOCSIN_PORT"]
        variables = {
            key: overrides.get(key, value.replace(default_port, str(port)))
            for key, value in compose_variables.items()
        }
        variables |= {"PATH": str(image), "TOCSIN_PREFIX": prefix, "TOCSIN_GROUP": prefix}
        process = subprocess.Popen(["tocsin", *services[name]["command"]], env=variables, cwd=tmp_path)
        cleanup.callback(process.wait)
        cleanup.callback(process.kill)
        health_check = [
            argument.replace(default_port, str(port))
            for argument in services[name]["healthcheck"]["test"][1:]
        ]

        def is_healthy():
            assert process.poll() is None, f"{name} exited"
            return subprocess.run(health_check, env=variables, capture_output=True).returncode == 0

        return is_healthy

    def search_board(query):
        url = f"http://{HOST}:{board_port}/?{urlencode({'search': query})}"
        request = Request(url, headers={"Authorization": "Bearer test-token"})
        with build_opener(ProxyHandler({})).open(request, timeout=60) as response:
            return response.read().decode()

    board_port, *ports = find_free_ports(4)
    with cleanup:
        # Start all three before waiting, so that they migrate the empty database concurrently.
        for is_healthy in list(map(start_service, ["worker", "worker", "surge"], ports, strict=True)):
            wait_until(is_healthy, "a health check")
        wait_until(start_service("board", board_port), "the board")
        run_command(image / "tocsin", "replay", SAMPLE, "--kafka", kafka, "--prefix", prefix, cwd=tmp_path)
        wait_until(lambda: "Sedge Farm" in search_board("barn"), "the sample on the board")
        assert "Sedge Farm" not in search_board("volcano")
