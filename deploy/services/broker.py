"""Apache Kafka nodes in KRaft mode, run from the Maven artifacts."""

from __future__ import annotations

import base64
import hashlib
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from deploy.services.system import (
    HOST,
    STATE_DIRECTORY,
    ServiceError,
    find_free_ports,
    format_install_advice,
    run_command,
)

POM_PATH = Path(__file__).with_name("pom.xml")
JARS = STATE_DIRECTORY / f"jars-{hashlib.sha256(POM_PATH.read_bytes()).hexdigest()[:8]}"
# A small heap, a serial garbage collector and C1-only compilation minimize the broker's CPU use.
JAVA_COMMAND = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", f"{JARS}/*"]
MIN_JAVA_VERSION = 25
START_TIMEOUT_SECONDS = 180
SETTINGS = {
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "LOCAL",
    "auto.create.topics.enable": "false",  # as in most production clusters
    "num.partitions": 2,  # one for each of two workers
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "log.cleaner.dedupe.buffer.size": 8 << 20,
    "log.cleaner.backoff.ms": 1000,
    "log.index.size.max.bytes": 1 << 20,
    "num.network.threads": 2,
    "num.io.threads": 2,
}


def find_missing_prerequisites() -> list[str]:
    """Return installation advice for each missing prerequisite."""
    advice = []
    java = shutil.which("java")
    banner = subprocess.run([java, "-version"], capture_output=True, text=True).stderr if java else ""
    version = re.search(r'version "(\d+)', banner)
    if not version or int(version[1]) < MIN_JAVA_VERSION:
        packages = "openjdk-{0}-jre-headless java-{0}-openjdk-headless openjdk@{0} openjdk={0}"
        program = f"Java {MIN_JAVA_VERSION} or later" + (f" (found {version[1]})" if version else "")
        advice.append(format_install_advice(program, *packages.format(MIN_JAVA_VERSION).split()))
    if not JARS.is_dir() and not shutil.which("mvn"):
        advice.append(
            format_install_advice("Maven, which downloads Kafka", "maven", "maven", "maven", "maven")
        )
    if not shutil.which("ps"):
        advice.append(format_install_advice("ps", "procps", "procps-ng", "procps", "procps-ng"))
    return advice


def fetch_jars() -> None:
    if JARS.is_dir():
        return
    STATE_DIRECTORY.mkdir(exist_ok=True)
    # Rename at the end, so that an interrupted download is not used.
    with tempfile.TemporaryDirectory(dir=STATE_DIRECTORY) as temporary_directory:
        jars = Path(temporary_directory, "jars")
        run_command(
            ["mvn", "-q", "-B", "-f", POM_PATH, "dependency:copy-dependencies", f"-DoutputDirectory={jars}"]
        )
        jars.rename(JARS)


@dataclass
class Broker:
    directory: str
    port: int

    @classmethod
    def create(
        cls,
        protocol: str = "PLAINTEXT",
        settings: Mapping[str, object] | None = None,
        format_options: Sequence[str] = (),
    ) -> Broker:
        """Configure and format a single-node cluster, whose listener uses `protocol`."""
        return cls.create_cluster(1, protocol, settings, format_options)[0]

    @classmethod
    def create_cluster(
        cls,
        node_count: int,
        protocol: str = "PLAINTEXT",
        settings: Mapping[str, object] | None = None,
        format_options: Sequence[str] = (),
    ) -> list[Broker]:
        """Each node is also a controller, so a node finishes starting only once a majority is running."""
        fetch_jars()
        ports = find_free_ports(2 * node_count)
        controller_addresses = [f"{HOST}:{port}" for port in ports[node_count:]]
        voters = ",".join(f"{node_id}@{address}" for node_id, address in enumerate(controller_addresses, 1))
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        brokers = [cls(tempfile.mkdtemp(prefix="tocsin-kafka-"), port) for port in ports[:node_count]]
        for index, broker in enumerate(brokers):
            properties = {
                **SETTINGS,
                "node.id": index + 1,
                "log.dirs": Path(broker.directory, "data"),
                "controller.quorum.voters": voters,
                "listeners": f"LOCAL://{broker.address},CONTROLLER://{controller_addresses[index]}",
                "advertised.listeners": f"LOCAL://{broker.address}",
                "listener.security.protocol.map": f"LOCAL:{protocol},CONTROLLER:PLAINTEXT",
                "offsets.topic.replication.factor": min(node_count, 3),
                "transaction.state.log.replication.factor": min(node_count, 3),
                "transaction.state.log.min.isr": 2 if node_count > 2 else 1,
                **(settings or {}),
            }
            broker._config_path.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
            options = [f"--cluster-id={cluster_id}", f"--config={broker._config_path}", *format_options]
            run_command([*JAVA_COMMAND, "kafka.tools.StorageTool", "format", *options])
        return brokers

    @property
    def address(self) -> str:
        return f"{HOST}:{self.port}"

    @property
    def _config_path(self) -> Path:
        return Path(self.directory, "server.properties")

    def _find_pid(self) -> int | None:
        """Return the PID if the broker is running. After a reboot, the recorded PID may have been reused."""
        pid_path = Path(self.directory, "pid")
        if not pid_path.exists():
            return None
        pid = pid_path.read_text()
        result = subprocess.run(["ps", "-ww", "-o", "args=", "-p", pid], capture_output=True, text=True)
        return int(pid) if str(self._config_path) in result.stdout else None

    def start(self) -> None:
        if self._find_pid():
            return
        log_path = Path(self.directory, "log")
        with log_path.open("w") as output:
            process = subprocess.Popen(
                [*JAVA_COMMAND, "kafka.Kafka", self._config_path],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        Path(self.directory, "pid").write_text(str(process.pid))
        deadline = time.monotonic() + START_TIMEOUT_SECONDS
        while "Kafka Server started" not in log_path.read_text():
            if process.poll() is not None or time.monotonic() > deadline:
                process.kill()
                raise ServiceError(f"Kafka did not start:\n{log_path.read_text()[-3000:]}")
            time.sleep(0.2)

    def stop(self, stop_signal: signal.Signals = signal.SIGTERM) -> None:
        if pid := self._find_pid():
            os.kill(pid, stop_signal)
        while self._find_pid():
            time.sleep(0.1)

    def remove(self) -> None:
        self.stop(signal.SIGKILL)
        shutil.rmtree(self.directory, ignore_errors=True)
