"""Translation of kafka-python's errors to one-line messages with a cause and a fix."""

from collections.abc import Iterator
from contextlib import contextmanager

from kafka.errors import (
    AuthorizationError,
    InconsistentGroupProtocolError,
    InvalidSessionTimeoutError,
    KafkaError,
)

from tocsin.schemas.errors import TocsinError
from tocsin.stream.kafka.compat import capture_bootstrap_failures
from tocsin.stream.kafka.connection import Connection


def find_authorization_error(error: BaseException) -> AuthorizationError | None:
    """Return the authorization failure that caused `error`, if any. It must not be retried."""
    causes = (error, *error.args)  # the producer wraps an earlier failure
    return next((cause for cause in causes if isinstance(cause, AuthorizationError)), None)


def raise_if_permanent(error: Exception, group: str, session_timeout_seconds: float) -> None:
    """Raise if a worker's retry cannot fix `error`."""
    if authorization_error := find_authorization_error(error):
        raise authorization_error
    if isinstance(error, InvalidSessionTimeoutError) or "InvalidTransactionTimeout" in str(error):
        raise TocsinError(
            f"The broker does not allow --session-timeout {session_timeout_seconds:g}. "
            "Most brokers allow 6 to 900 seconds."
        )
    if isinstance(error, InconsistentGroupProtocolError):
        raise TocsinError(f"Another program uses the group {group}. Choose another --group.")


@contextmanager
def translate_kafka_errors(connection: Connection) -> Iterator[None]:
    """Re-raise a KafkaError as a TocsinError."""
    with capture_bootstrap_failures() as cause_counts:
        try:
            yield
        except KafkaError as error:
            # The most frequent cause: the deadline interrupts the last attempt, and the first may time out.
            cause = max(cause_counts, key=cause_counts.__getitem__, default="")
            description = _describe_error(error, cause, uses_sasl=bool(connection.username))
            raise TocsinError(f"Kafka at {connection.servers} {description}") from error


def _describe_error(error: KafkaError, cause: str, *, uses_sasl: bool) -> str:
    if authorization_error := find_authorization_error(error):
        return f"denied access ({authorization_error}). Grant the ACLs that docs/operate.md lists."
    # The broker disconnects when authentication fails, and kafka-python usually reports only the disconnect.
    if "SaslAuthenticationFailed" in f"{error} {cause}" or (uses_sasl and "socket disconnected" in cause):
        return (
            "rejected the login: the user name or password is wrong, or the listener uses another protocol. "
            "Check TOCSIN_KAFKA_USERNAME, _PASSWORD, _SASL_MECHANISM and _TLS."
        )
    if "CERTIFICATE_VERIFY_FAILED" in cause:
        return (
            f"has a certificate that is not trusted ({cause}). Check the host name and TOCSIN_KAFKA_CA_FILE."
        )
    if "UnsupportedSaslMechanism" in cause:
        return "does not support this SASL mechanism. Set TOCSIN_KAFKA_SASL_MECHANISM to a supported one."
    return (
        f"cannot be reached ({cause or error}). Check that it is running, that --kafka is correct, "
        "and that TOCSIN_KAFKA_TLS and TOCSIN_KAFKA_USERNAME match its listener."
    )
