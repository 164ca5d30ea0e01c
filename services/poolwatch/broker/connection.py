"""Options for Kafka clients, and what their errors mean."""

import logging
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kafka.errors import KafkaTimeoutError

from poolwatch.model.errors import UserError
from poolwatch.settings.load import host_and_port, secret
from poolwatch.settings.schema import Settings

_CONNECT_SECONDS = 8
_HANG_UPS = ("Sasl", "SASL", "disconnected", "reset by peer", "Broken pipe", "ALERT", "EOF")


class BrokersAway(UserError):
    """The brokers do not answer. Unlike a refusal, that may pass."""


def broker_list(settings: Settings) -> list[str]:
    if not settings.brokers:
        raise UserError("no Kafka brokers are set; give --brokers HOST:PORT")
    return [broker.strip() for broker in settings.brokers.split(",") if broker.strip()]


def ssl_context(settings: Settings) -> ssl.SSLContext | None:
    kafka = settings.kafka
    if not kafka.security_protocol.endswith("SSL"):
        return None
    name, file = "ca_file", kafka.ca_file
    try:
        context = ssl.create_default_context(cafile=kafka.ca_file or None)
        if kafka.cert_file:
            name, file = "cert_file or key_file", kafka.cert_file
            context.load_cert_chain(kafka.cert_file, kafka.key_file or None, lambda: "")
    except OSError as error:
        raise UserError(
            f"cannot use kafka.{name} {file}: {error.strerror}; give a PEM file"
        ) from None
    return context


def credentials(settings: Settings) -> tuple[str, str] | None:
    kafka = settings.kafka
    if not kafka.security_protocol.startswith("SASL"):
        if kafka.username:
            raise UserError("kafka.username is set, so kafka.security_protocol must be SASL_SSL")
        return None
    password = secret(kafka.password, kafka.password_file, "kafka.password")
    if not (kafka.username and password):
        raise UserError(
            "SASL needs kafka.username, and kafka.password_file or POOLWATCH_KAFKA_PASSWORD"
        )
    return kafka.username, password


def client_options(settings: Settings) -> dict[str, Any]:
    """For kafka-python's producer and admin client."""
    options: dict[str, Any] = {
        "bootstrap_servers": broker_list(settings),
        "client_id": "poolwatch",
        "security_protocol": settings.kafka.security_protocol,
        "ssl_context": ssl_context(settings),
        "bootstrap_timeout_ms": _CONNECT_SECONDS * 1000,
        "request_timeout_ms": 15_000,
        "reconnect_backoff_max_ms": 2000,
    }
    if login := credentials(settings):
        options["sasl_mechanism"] = settings.kafka.sasl_mechanism
        options["sasl_plain_username"], options["sasl_plain_password"] = login
    return options


def check_reachable(settings: Settings) -> None:
    """Kafka clients turn every failure to connect into a time-out. This names the cause."""
    context, problem = ssl_context(settings), ""
    for broker in broker_list(settings):
        address = host_and_port(broker, "brokers")
        try:
            with socket.create_connection(address, timeout=5) as connection:
                if context:
                    context.wrap_socket(connection, server_hostname=address[0]).close()
                return
        except ssl.SSLCertVerificationError as error:
            raise UserError(
                f"the certificate of the Kafka broker {broker} is not trusted: "
                f"{error.verify_message}; check kafka.ca_file"
            ) from None
        except OSError as error:
            problem = error.strerror or str(error)
            if isinstance(error, ssl.SSLError):
                problem = "it does not speak TLS there, which kafka.security_protocol asks for"
    raise BrokersAway(
        f"cannot reach Kafka at {settings.brokers}: {problem}; check --brokers and that it is up"
    )


def explain(error: BaseException, settings: Settings) -> str:
    name = type(error).__name__
    if "Sasl" in name or "Authentication" in name:
        return _refusal(settings)
    if "GroupAuthorization" in name:
        return f"Kafka denies this user the group {settings.pool}-poolwatch; check its ACLs"
    if "Authorization" in name:
        return f"Kafka denies this user the topics {settings.pool}-poolwatch-*; check its ACLs"
    if name == "InvalidReplicationFactorError":
        return (
            f"Kafka at {settings.brokers} has too few brokers for the topics' replicas; "
            "set kafka.replication_factor lower, or to 0"
        )
    if name in ("MessageSizeTooLargeError", "RecordListTooLargeError"):
        return (
            f"Kafka refuses a record as too large; raise max.message.bytes on the topics "
            f"{settings.pool}-poolwatch-*"
        )
    if name in ("UnsupportedCompressionTypeError", "IncompatibleBrokerVersion"):
        return f"Kafka at {settings.brokers} is too old; poolwatch needs 2.1 or later"
    if "NotEnoughReplicas" in name:
        return "too few of Kafka's replicas are up for the topic's min.insync.replicas"
    if "Timeout" in name or "Connection" in name:
        return (
            f"Kafka at {settings.brokers} does not answer; check that it is up, and "
            "kafka.security_protocol"
        )
    return f"Kafka at {settings.brokers} failed: {' '.join(str(error).split())[:200]}"


@contextmanager
def noting_hang_ups(settings: Settings) -> Iterator[None]:
    """Names the refusals that kafka-python only logs, before it reports a time-out.

    It can miss the broker's last answer, so a refused login may look like a hang-up.
    """
    failures: list[str] = []

    class Listener(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if (message := record.getMessage()).startswith("Bootstrap connection to"):
                failures.append(message)

    logger, listener = logging.getLogger("kafka"), Listener()
    logger.addHandler(listener)
    try:
        yield
    except KafkaTimeoutError:
        if not any(sign in failure for failure in failures for sign in _HANG_UPS):
            raise
        # A proxy in front of absent brokers hangs up too, so this may pass.
        raise BrokersAway(_refusal(settings)) from None
    finally:
        logger.removeHandler(listener)


def _refusal(settings: Settings) -> str:
    kafka, start = settings.kafka, f"Kafka at {settings.brokers}"
    if kafka.username:
        return (
            f"{start} refused the login of {kafka.username!r}; check kafka.username, the password, "
            "kafka.sasl_mechanism and kafka.security_protocol"
        )
    certificate = " and kafka.cert_file" if kafka.security_protocol == "SSL" else ""
    return f"{start} hangs up; check kafka.security_protocol{certificate}"
