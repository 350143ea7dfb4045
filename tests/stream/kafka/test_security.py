"""A broker with TLS, SASL and ACLs, on which Tocsin has only the permissions that docs/operate.md lists."""

import shlex
import subprocess

import pytest
from kafka import KafkaAdminClient
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePattern,
    ResourceType,
)

from deploy.services.broker import Broker
from tests.stream.kafka.helpers import build_keys, encode_burst, read_fatal_error
from tests.support.harness import wait_until
from tocsin.stream.kafka.connection import Connection

pytestmark = pytest.mark.slow

PASSWORD = "correct-horse"
PERMISSIONS = {
    ResourceType.TOPIC: [ACLOperation.READ, ACLOperation.WRITE, ACLOperation.DESCRIBE_CONFIGS],
    ResourceType.GROUP: [ACLOperation.READ],
    ResourceType.TRANSACTIONAL_ID: [ACLOperation.WRITE],
}


def grant_permissions(admin, prefix, permissions):
    acls = [
        ACL(
            "User:tocsin",
            "*",
            operation,
            ACLPermissionType.ALLOW,
            ResourcePattern(resource_type, prefix, ACLResourcePatternType.PREFIXED),
        )
        for resource_type, operations in permissions.items()
        for operation in operations
    ]
    assert not admin.create_acls(acls)["failed"]


@pytest.fixture(scope="module")
def secure_broker(tmp_path_factory):
    """The broker's address. This process and its children authenticate as its administrator by default."""
    directory = tmp_path_factory.mktemp("tls")
    command = shlex.split("openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out ca.pem")
    subject = ["-subj", "/CN=broker", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*command, *subject], cwd=directory, check=True, capture_output=True)
    (directory / "store.pem").write_text(
        (directory / "key.pem").read_text() + (directory / "ca.pem").read_text()
    )
    package = "org.apache.kafka.common.security"
    users = f'username="admin" password="secret" user_admin="secret" user_tocsin="{PASSWORD}"'
    settings = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": directory / "store.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": directory / "ca.pem",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "sasl.mechanism.inter.broker.protocol": "PLAIN",
        "listener.name.local.plain.sasl.jaas.config": f"{package}.plain.PlainLoginModule required {users};",
        "listener.name.local.scram-sha-512.sasl.jaas.config": f"{package}.scram.ScramLoginModule required;",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:admin;User:ANONYMOUS",  # the latter is the controller's own listener
    }
    broker = Broker.create(
        "SASL_SSL", settings, [f"--add-scram=SCRAM-SHA-512=[name=tocsin,password={PASSWORD}]"]
    )
    admin_settings = {
        "CA_FILE": directory / "ca.pem",
        "SASL_MECHANISM": "PLAIN",
        "USERNAME": "admin",
        "PASSWORD": "secret",
    }
    try:
        broker.start()
        with pytest.MonkeyPatch.context() as patch:
            for name, value in admin_settings.items():
                patch.setenv(f"TOCSIN_KAFKA_{name}", str(value))
            with KafkaAdminClient(**Connection.from_servers(broker.address).get_client_options()) as admin:
                grant_permissions(
                    admin,
                    "open",
                    {
                        **PERMISSIONS,
                        ResourceType.TOPIC: [*PERMISSIONS[ResourceType.TOPIC], ACLOperation.CREATE],
                    },
                )
                grant_permissions(admin, "fixed", PERMISSIONS)
                grant_permissions(admin, "groupless", {ResourceType.TOPIC: [ACLOperation.ALL]})
            yield broker.address
    finally:
        broker.remove()


def build_login_env(**overrides):
    settings = {"USERNAME": "tocsin", "PASSWORD": PASSWORD, "SASL_MECHANISM": "SCRAM-SHA-512"} | overrides
    return {f"TOCSIN_KAFKA_{name}": value for name, value in settings.items()}


def test_worker_feed_and_surge_connect_over_tls_with_scram(secure_broker, postgres, create_harness, tmp_path):
    harness, posts = create_harness(secure_broker, postgres, "open"), encode_burst()
    (tmp_path / "password").write_text(f"{PASSWORD}\n")
    (tmp_path / "posts.jsonl").write_bytes(b"\n".join(posts))
    login_env = build_login_env(PASSWORD="", PASSWORD_FILE=str(tmp_path / "password"))
    processes = [harness.start_worker(env=login_env), harness.start_command("surge", env=login_env)]
    feed = harness.start_command(
        "replay", str(tmp_path / "posts.jsonl"), f"--kafka={secure_broker}", env=login_env
    )
    assert feed.wait(120) == 0

    harness.assert_exactly_once(build_keys(range(1, len(posts) + 1)))
    processes[1].wait_for_log_entry("surge")
    wait_until(lambda: harness.read_records("surges"), "an alert")
    for process in processes:
        assert process.stop() == 0
        assert PASSWORD not in process.read_log()


@pytest.mark.parametrize(
    ("prefix", "login_env", "expected_message"),
    [
        ("open", build_login_env(PASSWORD="hunter2"), "the user name or password is wrong"),
        ("open", build_login_env(CA_FILE=""), "certificate that is not trusted"),
        (
            "fixed",
            build_login_env(SASL_MECHANISM="PLAIN"),
            "missing topics fixed.actionable, fixed.calltoaction, fixed.dead, fixed.other",
        ),
        ("groupless", build_login_env(), "GroupAuthorizationFailedError: groupless"),
    ],
    ids=["password", "certificate", "create", "group"],
)
def test_a_security_failure_prints_one_line(
    secure_broker, postgres, create_harness, prefix, login_env, expected_message
):
    worker = create_harness(secure_broker, postgres, prefix).start_command("worker", env=login_env)
    assert expected_message in read_fatal_error(worker)
    assert login_env["TOCSIN_KAFKA_PASSWORD"] not in worker.read_log()
