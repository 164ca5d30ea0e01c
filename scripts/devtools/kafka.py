"""A real Apache Kafka broker: a KRaft node on loopback."""

import re
import secrets
import shutil
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from scripts.devtools.cache import ToolError, run
from scripts.devtools.certificates import Authority
from scripts.devtools.net import free_port, is_free
from scripts.devtools.process import Process
from scripts.devtools.tools import KAFKA_VERSION, kafka_jars, tool

# The broker shares two cores with what is being tested, and seldom lives long enough for the
# optimising compiler to pay for itself.
_JVM = [
    "-Xms128m",
    "-Xmx1g",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaServer=info",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
]
_STARTED = re.compile(r"Kafka Server started|\[KafkaServer id=\d+\] started")
_ZOOKEEPER = "org.apache.zookeeper.server.ZooKeeperServerMain"
_ZOOKEEPER_SESSION = 6
_OF_KRAFT = ("process.roles", "node.id", "controller.listener.names", "controller.quorum.voters")

_PROPERTIES = {
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "auto.create.topics.enable": "false",
    "group.initial.rebalance.delay.ms": 0,
    "offsets.topic.num.partitions": 2,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 2,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "num.network.threads": 2,
    "num.io.threads": 4,
    "log.cleaner.dedupe.buffer.size": 16 << 20,
    "log.index.size.max.bytes": 1 << 20,
    # After SIGKILL, the broker cannot register again until its old session has expired.
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 4000,
}


@dataclass(frozen=True)
class Security:
    """How to reach the encrypted listeners."""

    sasl_brokers: str  # SASL_SSL, with SCRAM-SHA-512 or SCRAM-SHA-256.
    ssl_brokers: str  # SSL, which requires the client certificate.
    ca_file: Path
    cert_file: Path
    key_file: Path
    username: str
    password: str


class Kafka:
    """Serves plain text at `brokers`; with `secure`, also the listeners in `security`.

    `stop()` and `kill()` keep the data and ports for another `start()`. Leaving the `with`
    block deletes the data. `properties` override the broker's settings. With `joins`, it is a
    further broker in the cluster of that one, which stays the only controller. With `voters`, the
    controllers' addresses by number, it is the one numbered `node`. A `version` before 3.3 gets a
    ZooKeeper of its own.
    """

    def __init__(
        self,
        port: int | None = None,
        *,
        secure: bool = False,
        properties: Mapping[str, object] | None = None,
        joins: "Kafka | None" = None,
        voters: Mapping[int, str] | None = None,
        node: int = 1,
        version: str = KAFKA_VERSION,
    ) -> None:
        if port and not is_free(port):
            raise ToolError(f"port {port} is in use; stop what listens there")
        java: list[str | Path] = [tool("java"), *_JVM, "-cp", kafka_jars(version) / "*"]
        self.port = port or free_port()
        self.brokers = f"127.0.0.1:{self.port}"
        self._folder = Path(tempfile.mkdtemp(prefix="poolwatch-kafka-"))
        self._security: Security | None = None
        self._listeners = {"PLAINTEXT": self.brokers}
        self._voters: Mapping[int, str] = (
            joins._voters if joins else voters or {node: f"127.0.0.1:{free_port()}"}
        )
        controlling = {} if joins else {"CONTROLLER": self._voters[node]}
        settings = {
            **_PROPERTIES,
            **({"process.roles": "broker", "node.id": self.port} if joins else {"node.id": node}),
            **(self._secure() if secure else {}),
            "log.dirs": self._folder / "data",
            "controller.quorum.voters": ",".join(f"{n}@{at}" for n, at in self._voters.items()),
            "advertised.listeners": _listeners(self._listeners),
            "listeners": _listeners(self._listeners | controlling),
            **(properties or {}),
        }
        self._zookeeper: Process | None = None
        if tuple(map(int, version.split(".")[:2])) < (3, 3):
            keeper = free_port()
            (config := self._folder / "zoo.cfg").write_text(
                f"clientPortAddress=127.0.0.1\nclientPort={keeper}\ndataDir={self._folder}/zoo\n"
                "admin.enableServer=false\n"
            )
            self._zookeeper = Process(*java, _ZOOKEEPER, config)
            settings = {key: value for key, value in settings.items() if key not in _OF_KRAFT}
            settings["zookeeper.connect"] = f"127.0.0.1:{keeper}"
            settings["zookeeper.session.timeout.ms"] = _ZOOKEEPER_SESSION * 1000
            settings["zookeeper.connection.timeout.ms"] = 60_000
            settings["listeners"] = _listeners(self._listeners)
        config = self._folder / "server.properties"
        config.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        self._format = [*java, "kafka.tools.StorageTool", "format", f"--config={config}"]
        self.process = Process(*java, "kafka.Kafka", config, log=self._folder / "kafka.log")
        self.process.name = "Kafka"
        self.process.log.touch()

    def __enter__(self) -> Self:
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *error: object) -> None:
        self.close()

    @property
    def security(self) -> Security:
        if self._security is None:
            raise RuntimeError("this broker was not made with secure=True")
        return self._security

    def start(self) -> Self:
        """Returns once the broker takes requests."""
        self.launch()
        self.wait_until_started()
        return self

    def launch(self) -> None:
        if self._zookeeper and self._zookeeper.running:
            time.sleep(_ZOOKEEPER_SESSION + 4)  # Until the last one has expired, it would exit.
        elif self._zookeeper:
            self._zookeeper.start()
        elif not (self._folder / "data").exists():
            run(*self._format, "--cluster-id=poolwatch-test-broker0", *self._users())
        self._starts = len(_STARTED.findall(self.process.output()))
        self.process.start()

    def wait_until_started(self) -> None:
        self.process.wait_until(
            lambda: len(_STARTED.findall(self.process.output())) > self._starts,
            "the broker's start",
        )

    def stop(self) -> None:
        self.process.stop(timeout=60)

    def kill(self) -> None:
        self.process.kill()

    def close(self) -> None:
        for process in self.process, self._zookeeper:
            if process and process.running:
                process.kill()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _secure(self) -> dict[str, object]:
        authority = Authority(self._folder)
        client = authority.issue("client")
        self._listeners |= {name: f"127.0.0.1:{free_port()}" for name in ("SASL_SSL", "SSL")}
        self._security = Security(
            sasl_brokers=self._listeners["SASL_SSL"],
            ssl_brokers=self._listeners["SSL"],
            ca_file=authority.ca_file,
            cert_file=client.cert_file,
            key_file=client.key_file,
            username="poolwatch",
            password=secrets.token_hex(12),
        )
        login = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        return {
            "listener.security.protocol.map": (
                "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL"
            ),
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": authority.issue("broker").key_and_cert_file,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": authority.ca_file,
            "listener.name.ssl.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": "SCRAM-SHA-512,SCRAM-SHA-256",
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": login,
            "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": login,
        }

    def _users(self) -> list[str]:
        if self._security is None:
            return []
        user = f"name={self._security.username},password={self._security.password}"
        return [f"--add-scram=SCRAM-SHA-{bits}=[{user}]" for bits in (256, 512)]


def _listeners(addresses: Mapping[str, str]) -> str:
    return ",".join(f"{name}://{address}" for name, address in addresses.items())
