"""Validate each file in deploy/ with its own tool. No test needs a daemon or a cluster."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import kubernetes_validate
import pytest
import typer
import yaml
from prometheus_client import Counter, Gauge

from deploy.services.broker import POM_PATH
from tests.support.commands import ROOT
from tocsin.cli.main import app
from tocsin.stream.service import metrics

DEPLOY = ROOT / "deploy"
SECRETS = {"POSTGRES_PASSWORD": "one", "TOCSIN_TOKEN": "two"}


def run_tool(name, *arguments, **variables):
    program = shutil.which(name) or shutil.which(name, path=Path(sys.executable).parent)
    if not program:
        pytest.skip(f"needs {name}; docs/deploy.md lists where to get it")
    environment = {"PATH": os.environ["PATH"], **variables}
    return subprocess.run([program, *arguments], capture_output=True, text=True, env=environment)


def get_tool_output(name, *arguments, **variables):
    result = run_tool(name, *arguments, **variables)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_dockerfile_passes_hadolint():
    assert get_tool_output("hadolint", "--failure-threshold", "style", DEPLOY / "Dockerfile") == ""


def test_images_use_the_tested_python_and_kafka_versions():
    python_version = (ROOT / ".python-version").read_text().strip()
    assert re.findall(r"^FROM (\S+?)-", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE) == [
        f"python:{python_version}"
    ]
    (kafka_version,) = re.findall(r"(?s)kafka_2.13<.*?<version>(.*?)<", POM_PATH.read_text())
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
    assert services["kafka"]["image"] == f"apache/kafka:{kafka_version}"


def test_compose_requires_passwords_and_publishes_only_on_loopback():
    config = ["--file", DEPLOY / "compose.yaml", "--env-file", os.devnull, "config", "--format", "json"]
    services = json.loads(get_tool_output("docker-compose", *config, **SECRETS))["services"]
    assert set(services) == {"kafka", "postgres", "worker", "surge", "board"}
    assert services["worker"]["deploy"]["replicas"] == 2
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {
        "127.0.0.1"
    }
    for secret_name in SECRETS:
        result = run_tool("docker-compose", *config, **SECRETS | {secret_name: ""})
        assert result.returncode != 0
        assert secret_name in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("overlay", ["base", "gpu"])
def test_the_kubernetes_manifests_are_valid(overlay):
    objects = list(yaml.safe_load_all(get_tool_output("kustomize", "build", DEPLOY / "kubernetes" / overlay)))
    by_name = {(item["kind"], item["metadata"]["name"]): item for item in objects}
    scaler = by_name.pop(("ScaledObject", "tocsin-worker"))  # KEDA's schema is in no package
    assert ("Deployment", scaler["spec"]["scaleTargetRef"]["name"]) in by_name
    for item in by_name.values():
        kubernetes_validate.validate(item, "1.37", strict=True)

    (settings,) = (item["data"] for item in objects if item["kind"] == "ConfigMap")
    commands = typer.main.get_command(app).commands
    assert settings.keys() <= {f"TOCSIN_{option.name.upper()}" for option in commands["worker"].params}
    for command in ("worker", "surge", "board"):
        (container,) = by_name["Deployment", f"tocsin-{command}"]["spec"]["template"]["spec"]["containers"]
        assert container["args"][0] == command
        flags = {flag for option in commands[command].params for flag in option.opts}
        assert {argument for argument in container["args"] if argument.startswith("--")} <= flags
        assert {"livenessProbe", "readinessProbe"} <= container.keys()
        assert container["securityContext"]["readOnlyRootFilesystem"]
        uses_gpu = "nvidia.com/gpu" in container["resources"]["limits"]
        assert uses_gpu == container["image"].endswith("-cuda") == ((overlay, command) == ("gpu", "worker"))


def test_each_alert_fires_only_on_its_fault():
    assert "SUCCESS" in get_tool_output(
        "promtool", "test", "rules", Path(__file__).with_name("alerts_test.yaml")
    )


def test_the_alerts_reference_existing_metrics():
    families = [
        family
        for metric in vars(metrics).values()
        if isinstance(metric, Counter | Gauge)
        for family in metric.describe()
    ]
    names = {family.name + "_total" * (family.type == "counter") for family in families}
    referenced = set(re.findall(r"tocsin_\w+", (DEPLOY / "alerts.yaml").read_text()))
    assert referenced
    assert referenced <= names


def test_the_kubernetes_broker_address_resolves_in_any_namespace():
    """KEDA connects to it from its own namespace."""
    manifest = (ROOT / "deploy/kubernetes/base/kustomization.yaml").read_text()
    assert re.search(r"TOCSIN_KAFKA=[\w-]+\.[\w-]+\.svc\.cluster\.local:\d+", manifest)
