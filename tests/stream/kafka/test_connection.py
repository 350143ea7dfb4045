"""Connection settings. These tests need no server."""

import pytest

from tocsin.schemas.errors import TocsinError
from tocsin.stream.kafka.connection import Connection

ADDRESS = "127.0.0.1:9092"  # never connected to


def create_connection(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(f"TOCSIN_KAFKA_{name}", value)
    return Connection.from_servers(ADDRESS)


@pytest.mark.parametrize(
    ("variables", "protocol"),
    [
        ({}, "PLAINTEXT"),
        ({"TLS": "true"}, "SSL"),
        ({"USERNAME": "me", "PASSWORD": "hunter2"}, "SASL_SSL"),
        ({"USERNAME": "me", "PASSWORD": "hunter2", "TLS": "false"}, "SASL_PLAINTEXT"),
    ],
)
def test_sasl_uses_tls_unless_it_is_disabled(monkeypatch, variables, protocol):
    connection = create_connection(monkeypatch, variables)
    assert connection.get_client_options()["security_protocol"] == protocol
    assert "hunter2" not in repr(connection)


@pytest.mark.parametrize(
    ("variables", "expected_message"),
    [
        ({"USERNAME": "me"}, "SASL needs both"),
        ({"SASL_MECHANISM": "hunter2"}, "TOCSIN_KAFKA_SASL_MECHANISM: Input should be 'PLAIN'"),
        ({"USERNAME": "me", "PASSWORD_FILE": "absent"}, "Cannot read TOCSIN_KAFKA_PASSWORD_FILE"),
        ({"CA_FILE": "absent"}, "Cannot load the TLS files"),
    ],
)
def test_an_invalid_setting_is_reported_without_its_value(monkeypatch, variables, expected_message):
    with pytest.raises(TocsinError, match=expected_message) as raised:
        create_connection(monkeypatch, variables).get_client_options()
    assert "hunter2" not in str(raised.value)
