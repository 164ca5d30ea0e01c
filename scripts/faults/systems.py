"""What the faults are done to."""

import re
import signal
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from random import Random
from typing import Any, ClassVar

from kafka import KafkaAdminClient, TopicPartition
from kafka.admin import OffsetSpec

from poolwatch.broker.topics import Topics
from scripts.devtools import ROOT, Kafka, Process, free_port, http_get, wait_until
from scripts.devtools.release import python_path
from scripts.devtools.tools import KAFKA_VERSION
from scripts.faults.launch import CLOCK
from scripts.faults.published import last_values

_LAUNCHER = "scripts/faults/launch.py"
_SESSION_SECONDS = 6
_PARTITIONS = 4
_MOST_WORKERS = 3
_PATIENCE = 240
_BROKER_AWAY = re.compile(
    r"poolwatch: (cannot reach Kafka|Kafka at \S+ (does not answer|hangs up))"
)


class System(ABC):
    FAULTS: ClassVar[dict[str, int]]
    """The method for each fault, and how often it comes in one round of them."""

    def __init__(self, stack: ExitStack, folder: Path, random: Random) -> None:
        self._stack, self._folder, self._random = stack, folder, random
        self.code = ROOT
        """The source tree that new processes run."""
        self.servers: dict[str, Process] = {}
        """Those that should be running, by their URL."""
        self.shippers: list[Process] = []
        self.frozen: Process | None = None
        self.complaints: list[str] = []

    @abstractmethod
    def start(self, logs: Sequence[Path]) -> None: ...

    def snapshots_deleted_up_to(self) -> list[int] | None:
        """The first offset of each partition of the changelogs, where there are any."""
        return None

    def published(self) -> dict[str, Any] | None:
        """The last value of each id in the topic of findings, where there is one."""
        return None

    def wait_until_whole(self, by: Callable[[Iterable[bool]], bool] = all) -> None:
        """Until every server is ready, and `all` or `any` of them answer for every partition."""
        whole = partial(self._is_whole, by)
        wait_until(whole, "every partition to be served", _PATIENCE, interval=0.3)

    def upgrade(self, process: Process) -> None:
        """Stop it as an operator would, and start the present code in its place."""
        process.stop()
        process.env["PYTHONPATH"], process.command[1] = python_path(ROOT), str(ROOT / _LAUNCHER)
        process.start()

    def check_running(self) -> None:
        for process in [*self.servers.values(), *self.shippers]:
            if not process.running:
                last = process.output().splitlines()[-1:]
                # One that is started while the broker is away says so and leaves it to systemd.
                if not _BROKER_AWAY.search(str(last)):
                    self.complaints.append(f"{process.log.stem} ended by itself: {last}")
                process.start()

    def _is_whole(self, by: Callable[[Iterable[bool]], bool]) -> bool:
        self.check_running()
        urls = [url for url, process in self.servers.items() if process is not self.frozen]
        return all(http_get(f"{url}/readyz") for url in urls) and by(
            '"missing_partitions":[]' in http_get(f"{url}/api/findings?limit=0") for url in urls
        )

    def _launch(self, name: str, *arguments: object) -> Process:
        env = {
            CLOCK: str(self._folder / "clock"),
            "PYTHONPATH": python_path(self.code),
            # Where Python may not keep bytecode, compiling would be most of each restart.
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONPYCACHEPREFIX": str(ROOT / ".cache" / "bytecode"),
            "POOLWATCH_KAFKA_PARTITIONS": str(_PARTITIONS),
            "POOLWATCH_KAFKA_SESSION_TIMEOUT": f"{_SESSION_SECONDS}s",
        }
        command = [sys.executable, self.code / _LAUNCHER, *arguments]
        command += ["--state-dir", self._folder / name]
        return self._stack.enter_context(
            Process(*command, env=env, log=self._folder / f"{name}.out")
        )

    def _serve(self, name: str, *arguments: object) -> None:
        address = f"127.0.0.1:{free_port()}"
        self.servers[f"http://{address}"] = self._launch(name, *arguments, "--listen", address)

    def _restart(self, process: Process, end: Callable[[Process], object]) -> None:
        end(process)
        time.sleep(self._random.uniform(0, 2))
        process.start()


class Run(System):
    """`poolwatch run`, alone."""

    FAULTS: ClassVar = {"kill": 8, "stop": 1, "freeze": 1}

    def start(self, logs: Sequence[Path]) -> None:
        self._serve("run", "run", *logs, "--timezone", "UTC")
        (self._process,) = self.servers.values()

    def kill(self) -> None:
        self._restart(self._process, Process.kill)

    def stop(self) -> None:
        self._restart(self._process, Process.stop)

    def freeze(self) -> None:
        self._process.send_signal(signal.SIGSTOP)
        time.sleep(self._random.uniform(2, 5))
        self._process.send_signal(signal.SIGCONT)


class Cluster(System):
    """A broker, a shipper for each role of host, and one to three workers."""

    FAULTS: ClassVar = {
        "kill_shipper": 7,
        "kill_worker": 5,
        "freeze_worker": 2,
        "add_worker": 2,
        "remove_worker": 2,
        "restart_broker": 1,
        "kill_broker": 1,
    }
    kafka_version = KAFKA_VERSION

    def start(self, logs: Sequence[Path]) -> None:
        self._kafka = self._stack.enter_context(Kafka(version=self.kafka_version))
        self._start_on(self._kafka.brokers, logs)

    def _start_on(self, addresses: str, logs: Sequence[Path]) -> None:
        self._brokers, self._launched = addresses, 0
        self._add()
        self._add()
        brokers = "--brokers", addresses
        self.shippers = [
            self._launch(f"ship-{folder.name}", "ship", folder, *brokers, "--timezone", "UTC")
            for folder in logs
        ]

    def kill_shipper(self) -> None:
        self._restart(self._random.choice(self.shippers), Process.kill)

    def kill_worker(self) -> None:
        self._restart(self._random.choice(list(self.servers.values())), Process.kill)

    def freeze_worker(self) -> None:
        """It wakes only once the others have taken over all its partitions."""
        if len(self.servers) == 1:
            self._add()
        self.wait_until_whole()
        self.frozen = self._random.choice(list(self.servers.values()))
        self.frozen.send_signal(signal.SIGSTOP)
        time.sleep(_SESSION_SECONDS)
        self.wait_until_whole()
        frozen, self.frozen = self.frozen, None
        frozen.send_signal(signal.SIGCONT)

    def add_worker(self) -> None:
        if len(self.servers) == _MOST_WORKERS:
            self._remove()
        self._add()

    def remove_worker(self) -> None:
        if len(self.servers) == 1:
            self._add()
            self.wait_until_whole()
        self._remove()

    def restart_broker(self) -> None:
        self._kafka.stop()
        self._kafka.start()

    def kill_broker(self) -> None:
        self._kafka.kill()
        self._kafka.start()

    def snapshots_deleted_up_to(self) -> list[int]:
        topics = Topics("default")
        wanted = [TopicPartition(topics.changelog("pool"), 0)] + [
            TopicPartition(topics.changelog(stage), number)
            for stage in ("slots", "jobs")
            for number in range(_PARTITIONS)
        ]
        with closing(KafkaAdminClient(bootstrap_servers=self._brokers)) as admin:
            found = admin.list_partition_offsets(dict.fromkeys(wanted, OffsetSpec.EARLIEST))
        return [found[partition].offset for partition in wanted]

    def published(self) -> dict[str, Any]:
        return last_values(self._brokers, Topics("default").findings)

    def _add(self) -> None:
        self._launched += 1
        self._serve(f"worker-{self._launched}", "worker", "--brokers", self._brokers)

    def _remove(self) -> None:
        self.servers.pop(self._random.choice(list(self.servers))).stop()
