"""Connection settings. The worker, the surge app and the feed read the same environment variables."""

import re
import ssl
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from tocsin.schemas.errors import TocsinError
from tocsin.stream.kafka.compat import construct_client

_ADDRESS_PATTERN = re.compile(r"(?:[\w.-]+|\[[0-9A-Fa-f:.]+\])(?::(\d{1,5}))?")


class Connection(BaseSettings):
    """`servers` comes from `--kafka`, and each other field from TOCSIN_KAFKA_<FIELD>."""

    model_config = SettingsConfigDict(env_prefix="TOCSIN_KAFKA_", env_ignore_empty=True)

    servers: str
    tls: bool | None = None  # None enables TLS if a certificate or a username is set
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "SCRAM-SHA-512"
    username: str | None = None
    password: SecretStr | None = None
    password_file: Path | None = None

    @classmethod
    def from_servers(cls, servers: str) -> Self:
        addresses = [server.strip() for server in servers.split(",")]
        if not all(map(_is_valid_address, addresses)):
            # The value is omitted from the message: a URL passed by mistake may contain a password.
            raise TocsinError("--kafka takes HOST:PORT, or a comma-separated list of them, without a scheme.")
        try:
            connection = cls(servers=",".join(addresses))
        except ValidationError as error:
            first_error = error.errors()[0]
            variable = f"TOCSIN_KAFKA_{str(first_error['loc'][0]).upper()}"
            raise TocsinError(f"{variable}: {first_error['msg']}.") from None
        if bool(connection.username) != bool(connection.resolved_password):
            raise TocsinError(
                "SASL needs both TOCSIN_KAFKA_USERNAME and TOCSIN_KAFKA_PASSWORD (or _PASSWORD_FILE)."
            )
        return connection

    @cached_property
    def resolved_password(self) -> str | None:
        if not self.password_file:
            return self.password.get_secret_value() if self.password else None
        try:
            return self.password_file.read_text(encoding="utf-8").rstrip("\r\n")
        except (OSError, UnicodeError) as error:
            cause = error.strerror if isinstance(error, OSError) else "not UTF-8"
            raise TocsinError(f"Cannot read TOCSIN_KAFKA_PASSWORD_FILE ({cause}). Check the path.") from None

    @cached_property
    def ssl_context(self) -> ssl.SSLContext | None:
        if self.tls is False or not (self.tls or self.ca_file or self.cert_file or self.username):
            return None
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            if self.cert_file:
                context.load_cert_chain(self.cert_file, self.key_file, password="")  # never prompt
        except OSError as error:
            raise TocsinError(
                f"Cannot load the TLS files ({error.strerror}). TOCSIN_KAFKA_CA_FILE, _CERT_FILE and "
                "_KEY_FILE must name PEM files, and the key must not be encrypted."
            ) from None
        return context

    def create_client(self, client_class: Callable[..., Any], **options: Any) -> Any:
        """Create and connect a kafka-python consumer, producer or admin client."""
        return construct_client(client_class, **self.get_client_options(), **options)

    def get_client_options(self) -> dict[str, Any]:
        """The options common to all kafka-python clients."""
        transport = "SSL" if self.ssl_context else "PLAINTEXT"
        return {
            "bootstrap_servers": self.servers.split(","),
            "client_id": "tocsin",
            "bootstrap_timeout_ms": 5000,
            "reconnect_backoff_max_ms": 2000,
            "security_protocol": f"SASL_{transport}" if self.username else transport,
            "ssl_context": self.ssl_context,
            "sasl_mechanism": self.sasl_mechanism if self.username else None,
            "sasl_plain_username": self.username,
            "sasl_plain_password": self.resolved_password,
        }


def _is_valid_address(address: str) -> bool:
    match = _ADDRESS_PATTERN.fullmatch(address)
    return match is not None and int(match[1] or 0) < 1 << 16
