"""An HTCondor pool on throw-away machines, and what can be done to it."""

import re
import secrets
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from scripts.lab.machines import Holder, LabError, Machine, Switch, call

DOMAIN = "example.org"
CM, AP, HEALTHY, FAULTY, STRANGER = "cm", "ap1", "ep1", "ep2", "stranger"
OTHER_AP = "ap2"
"""A second submit host, for a trial whose configuration names it."""

# Security and debug levels are the package's. Timers are shortened, so that a trial takes minutes.
_EVERYWHERE = f"""
CONDOR_HOST = {CM}.{DOMAIN}
UID_DOMAIN = {DOMAIN}
CONDOR_DEVELOPERS = NONE
CONDOR_DEVELOPERS_COLLECTOR = NONE
MAIL = /bin/true
PUBLISH_OBITUARIES = False
ENABLE_KERNEL_TUNING = False
DISCARD_SESSION_KEYRING_ON_STARTUP = False
BASE_CGROUP =
CREATE_CORE_FILES = False
RUNBENCHMARKS = False
ENABLE_URL_TRANSFERS = False
ENABLE_IPV6 = False
SEC_DEFAULT_AUTHENTICATION_METHODS = FS, IDTOKENS
NEGOTIATOR_INTERVAL = 5
NEGOTIATOR_CYCLE_DELAY = 3
NEGOTIATOR_MIN_INTERVAL = 3
CLASSAD_LIFETIME = 25
UPDATE_INTERVAL = 7
MASTER_UPDATE_INTERVAL = 7
SCHEDD_INTERVAL = 7
NEGOTIATOR_UPDATE_INTERVAL = 7
COLLECTOR_UPDATE_INTERVAL = 7
PERIODIC_EXPR_INTERVAL = 4
POLLING_INTERVAL = 2
"""
STATIC = """
NUM_CPUS = 2
MEMORY = 4096
NUM_SLOTS_TYPE_1 = 2
SLOT_TYPE_1 = cpus=1, memory=2048
SLOT_TYPE_1_PARTITIONABLE = False
"""
PARTITIONABLE = """
NUM_SLOTS_TYPE_1 = 1
SLOT_TYPE_1 = 100%
SLOT_TYPE_1_PARTITIONABLE = True
"""
_SUBMIT = "use role : Submit\nEVENT_LOG = $(LOG)/EventLog\n"
_ROLES = {
    CM: "use role : CentralManager\n",
    AP: f"{_SUBMIT}SCHEDD_CLUSTER_INITIAL_VALUE = 100\n",
    OTHER_AP: f"{_SUBMIT}SCHEDD_CLUSTER_INITIAL_VALUE = 500\n",
    HEALTHY: f"use role : Execute\n{STATIC}",
    FAULTY: f"use role : Execute\n{STATIC}",
    STRANGER: "",
}
SOLVER = "/opt/site/bin/solver"
SOLVER_TEXT = '#!/bin/sh\nexec sleep "$1"\n'
_WORK = f'#!/bin/sh\n{SOLVER} "$1"\n'

EXECUTE, EVICTED, TERMINATED, HELD = "001", "004", "005", "012"


def fqdn(host: str) -> str:
    return f"{host}.{DOMAIN}"


def on(*hosts: str) -> str:
    """A ClassAd expression that is true on these machines only."""
    return "(" + " || ".join(f'Machine == "{fqdn(host)}"' for host in hosts) + ")"


@dataclass(frozen=True)
class Job:
    ap: str
    id: str
    log: Path

    def events(self, code: str, then: str = "") -> int:
        """How many events of this type its log holds, with `then` in their second line."""
        cluster, proc = map(int, self.id.split("."))
        pattern = rf"(?m)^{code} \({cluster:03}\.{proc:03}\.000\).*\n.*{re.escape(then)}"
        return len(re.findall(pattern, self.log.read_text()))

    @property
    def succeeded(self) -> bool:
        return bool(self.events(TERMINATED, "(return value 0)"))


class Pool:
    """Hosts are named by their short names. `config["*"]` goes to all of them."""

    _running: ClassVar[set["Pool"]] = set()

    def __init__(self, image: Path, folder: Path, config: Mapping[str, str]) -> None:
        self.image, self.folder, self.logs = image, folder, folder / "logs"
        self.machines: dict[str, Machine] = {}
        self.over = threading.Event()
        self._config, self._holders = config, list[Holder]()

    def boot(self) -> None:
        """Makes the machines, with HTCondor set up but not yet started."""
        self._running.add(self)
        self.folder.mkdir(mode=0o700, parents=True)
        self._switch = Switch(self.folder)
        self._holders.append(self._switch.holder)
        hosts = [host for host in _ROLES if host != OTHER_AP or host in self._config]
        for number, host in enumerate(hosts, 10):
            machine = self.machines[host] = Machine(
                self.image,
                self.folder / host,
                self.logs / fqdn(host),
                fqdn(host),
                f"192.0.2.{number}",
            )
            self._holders.append(machine.holder)
            machine.plug_into(self._switch)
        key = secrets.token_hex(32)
        for host in hosts:
            self._install(host)
            self.give_key(host, secrets.token_hex(32) if host == STRANGER else key)

    def start(self) -> None:
        self.sh(CM, "condor_master")
        self.until(lambda: self.lines(CM, "CollectorLog", "Inserting"), "the collector")
        for host in self.machines.keys() - {CM, STRANGER}:
            self.sh(host, "condor_master")
        self.until(lambda: self.advertises(HEALTHY), "the healthy startd")
        for host in self.machines.keys() & {AP, OTHER_AP}:
            self.until(lambda: self.ask(host, "condor_q -totals"), "the schedd")  # noqa: B023

    @classmethod
    def stop_all(cls) -> None:
        """A pool's processes would outlive this one."""
        for pool in list(cls._running):
            pool.stop()

    def stop(self) -> None:
        self._running.discard(self)
        self.over.set()
        for holder in self._holders:
            holder.end()
        for machine in self.machines.values():
            machine.wait_gone()

    def _install(self, host: str) -> None:
        machine, config = self.machines[host], self._config
        names = "".join(f"{m.address} {m.fqdn} {name}\n" for name, m in self.machines.items())
        machine.write("/etc/hosts", f"127.0.0.1 localhost\n{names}")
        site = [_EVERYWHERE, _ROLES[host], config.get("*", ""), config.get(host, ""), ""]
        machine.write("/etc/condor/config.d/10-site.config", "\n".join(site))
        machine.write("/usr/local/bin/work.sh", _WORK, "755")
        machine.write(SOLVER, SOLVER_TEXT, "755")
        machine.sh("""
            sed -i 's/^hosts:.*/hosts: files/' /etc/nsswitch.conf; : > /etc/resolv.conf
            install -d -o condor -g condor /run/condor /run/lock/condor /var/log/condor \\
                /var/spool/condor /var/lib/condor/execute
            for user in alice bob carol; do useradd -m $user; done
        """)

    def give_key(self, host: str, key: str) -> None:
        """A signing key, and a token signed with it for the host's daemons."""
        self.machines[host].write("/etc/condor/passwords.d/POOL", key, "600")
        self.sh(
            host,
            "install -d -m 700 /etc/condor/tokens.d; umask 077;"
            f"condor_token_create -identity condor@{fqdn(host)} > /etc/condor/tokens.d/pool",
        )

    def sh(self, host: str, command: str, user: str = "root") -> str:
        return self.machines[host].sh(command, user)

    def ask(self, host: str, command: str) -> str:
        """Its output, which is empty if it fails or finds a daemon that does not answer."""
        return self.machines[host].sh(f"timeout 10 {command}", check=False).strip()

    def lines(self, host: str, log: str, text: str) -> int:
        path = self.machines[host].logs / log
        return path.read_text(errors="replace").count(text) if path.exists() else 0

    def advertises(self, host: str, since: float = 0) -> bool:
        test = f"{on(host)} && LastHeardFrom > {int(since)}"
        return bool(self.ask(CM, f"condor_status -af Name -constraint '{test}'"))

    def dump_configuration(self) -> None:
        for host, machine in self.machines.items():
            if host != STRANGER:
                machine.sh("condor_config_val -summary > /var/log/condor/config.dump")

    def until(self, condition: Callable[[], object], what: str, limit: float = 150) -> None:
        deadline = time.monotonic() + limit
        while not condition():
            if self.over.wait(1) or time.monotonic() > deadline:
                raise LabError(f"gave up waiting for {what}")

    def repeat(self, seconds: float, action: Callable[[], object]) -> Callable[[], None]:
        """Does it again and again, until the pool ends or what is returned is called."""
        ended = threading.Event()

        def loop() -> None:
            while not (self.over.is_set() or ended.is_set()):
                with suppress(LabError):
                    action()
                self.over.wait(seconds)

        threading.Thread(target=loop, daemon=True).start()
        return ended.set

    def signal(self, host: str, program: str, name: str, having: str = "") -> None:
        for pid in self.machines[host].pids(program, having):
            self.sh(host, f"kill -{name} {pid}")

    def cable(self, host: str, plugged: bool) -> None:
        state = "master br0" if plugged else "nomaster"
        self._switch.ip(f"link set {self.machines[host].port} {state}")

    def throttle(self, host: str, rate: str) -> None:
        """Slows what is sent to the host."""
        limit = f"add dev {self.machines[host].port} root tbf rate {rate} burst 32k latency 200ms"
        call(
            ["nsenter", "-t", str(self._switch.holder.pid), "--net", "tc", "qdisc", *limit.split()]
        )

    def power_off(self, host: str) -> None:
        self.cable(host, False)
        rows = [line.split() for line in self.sh(host, "ps -eo pid=,ppid=").splitlines()]
        pids = " ".join(pid for pid, parent in rows if pid != "1" and parent != "0")
        self.machines[host].sh(f"kill -STOP {pids} || true; kill -KILL {pids}", check=False)

    def power_on(self, host: str) -> None:
        self.cable(host, True)
        self.sh(host, "condor_master")

    def block(self, host: str, peer: str, rule: str = "tcp dport 9618 drop") -> None:
        chain = "add table ip lab; add chain ip lab in { type filter hook input priority 0; }"
        address = self.machines[peer].address
        self.sh(host, f"nft '{chain}; add rule ip lab in ip saddr {address} {rule}'")

    def unblock(self, host: str) -> None:
        self.sh(host, "nft flush chain ip lab in")

    def configure(self, host: str, text: str) -> None:
        """Replaces the last change that was made this way."""
        self.machines[host].write("/etc/condor/config.d/50-change.config", f"{text}\n")

    def program(self, name: str, text: str, ap: str = AP) -> str:
        self.machines[ap].write(path := f"/usr/local/bin/{name}", text, "755")
        return path

    def submit(
        self, user: str, seconds: int, count: int = 1, ap: str = AP, **commands: object
    ) -> list[Job]:
        """One cluster of jobs that sleep."""
        lines = {
            "executable": "/usr/local/bin/work.sh",
            "arguments": seconds,
            "should_transfer_files": "YES",
            "request_memory": 128,
            "request_disk": 1024,
            "log": "jobs.log",
        } | commands
        text = "".join(f"{key} = {value}\n" for key, value in lines.items()) + f"queue {count}\n"
        machine = self.machines[ap]
        cluster = machine.sh("condor_submit -terse -", user, text).partition(".")[0]
        log = machine.folder / "home" / user / "jobs.log"
        return [Job(ap, f"{cluster}.{proc}", log) for proc in range(count)]
