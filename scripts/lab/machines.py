"""Throw-away machines made of Linux namespaces, joined by a private bridge.

Every namespace is held open by one process and by nothing else, so ending that
process removes the machine's processes, mounts and network devices with it.
"""

import os
import random
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Self

PATH = "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

# Runs as pid 1 in the machine's folder. Arguments: image, host name, first pid, log folder.
BOOT = """
set -e
mkdir -p upper work root home "$4"
ln -s "$1" image
mount -t overlay overlay -o lowerdir=image,upperdir=upper,workdir=work,volatile root
mount --bind "$4" root/var/log/condor
mount --bind home root/home
mount -t proc proc root/proc
echo "$3" > root/proc/sys/kernel/ns_last_pid
echo "$2" > root/proc/sys/kernel/hostname
mount --bind -o ro root/proc/sys root/proc/sys
mount -t sysfs -o ro sysfs root/sys
mount -t tmpfs -o mode=755 tmpfs root/dev
for d in null zero random urandom; do touch root/dev/$d; mount --bind /dev/$d root/dev/$d; done
mkdir root/dev/shm; mount -t tmpfs tmpfs root/dev/shm
ln -s /proc/self/fd root/dev/fd
cd root; pivot_root . mnt; cd /; umount -l /mnt
exec bash -c 'echo ready; exec >/dev/null; while :; do sleep 86400 & wait; done'
"""


class LabError(RuntimeError):
    """A command failed, or something a trial waited for never happened."""


def call(argv: list[str], stdin: str = "", check: bool = True) -> str:
    try:
        done = subprocess.run(
            argv, input=stdin, text=True, capture_output=True, env={"PATH": PATH}, timeout=180
        )
    except subprocess.TimeoutExpired:
        raise LabError(f"`{argv[-1]}` did not end") from None
    if check and done.returncode:
        raise LabError(f"`{argv[-1]}` exited {done.returncode}: {done.stderr}{done.stdout}")
    return done.stdout


@dataclass(frozen=True)
class Holder:
    """A process that holds namespaces open. `born` guards against pid reuse."""

    pid: int
    born: str

    @classmethod
    def of(cls, pid: int) -> Self:
        return cls(pid, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[19])

    @classmethod
    def spawn(cls, argv: list[str], cwd: Path) -> Self:
        process = subprocess.Popen(
            argv,
            cwd=cwd,
            env={"PATH": PATH},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        assert process.stdout
        if (line := process.stdout.readline()) != "ready\n":
            process.kill()
            raise LabError(f"could not create namespaces: {line}")
        return cls.of(process.pid)

    def alive(self) -> bool:
        try:
            return self == Holder.of(self.pid)
        except OSError:
            return False

    def end(self) -> None:
        if self.alive():
            os.kill(self.pid, signal.SIGKILL)


class Switch:
    """A bridge in a network namespace of its own, with no way out."""

    def __init__(self, folder: Path) -> None:
        hold = "ip link add br0 up type bridge && echo ready && exec sleep infinity"
        self.holder = Holder.spawn(["unshare", "--net", "sh", "-c", hold], folder)

    def ip(self, arguments: str) -> None:
        call(["nsenter", "-t", str(self.holder.pid), "--net", "ip", *arguments.split()])


def enter(pid: int) -> list[str]:
    """The command prefix that runs something on the machine whose init is `pid`."""
    return ["nsenter", "-t", str(pid), "--net", "--uts", "--mount", "--pid", "--ipc"]


class Machine:
    """One host. Its /var/log/condor is `logs`, and its /home is `folder`/home."""

    def __init__(self, image: Path, folder: Path, logs: Path, fqdn: str, address: str) -> None:
        self.folder, self.logs, self.fqdn, self.address = folder, logs, fqdn, address
        self.port = "port" + address.rpartition(".")[2]
        folder.mkdir(parents=True)
        spaces = ["--net", "--uts", "--mount", "--pid", "--ipc", "--kill-child"]
        first_pid = str(random.randrange(900, 20000))
        boot = ["sh", "-c", BOOT, "init", str(image), fqdn, first_pid, str(logs)]
        parent = Holder.spawn(["unshare", *spaces, *boot], folder).pid
        self.holder = Holder.of(int(call(["pgrep", "-P", str(parent)])))

    def plug_into(self, switch: Switch) -> None:
        switch.ip(f"link add {self.port} type veth peer name eth0 netns {self.holder.pid}")
        switch.ip(f"link set {self.port} master br0 up")
        probes = "net.ipv4.tcp_keepalive_intvl=5"  # per namespace; the default is 75 s
        call(["nsenter", "-t", str(self.holder.pid), "--net", "sysctl", "-q", probes])
        self.sh(
            "ip link set lo up; ip link set eth0 addrgenmode none;"
            f"ip address add {self.address}/24 dev eth0; ip link set eth0 up"
        )

    def sh(self, script: str, user: str = "root", stdin: str = "", check: bool = True) -> str:
        argv = enter(self.holder.pid)
        if user != "root":
            argv += ["setpriv", "--reuid", user, "--regid", user, "--clear-groups"]
            script = f"export HOME=/home/{user}; cd; {script}"
        return call([*argv, "sh", "-ec", script], stdin, check)

    def write(self, path: str, text: str, mode: str = "644") -> None:
        self.sh(f"mkdir -p $(dirname {path}); cat > {path}; chmod {mode} {path}", stdin=text)

    def pids(self, program: str, having: str = "") -> list[int]:
        """This machine's live processes called `program` with the word `having` in argv."""
        rows = (line.split() for line in self.sh("ps -eo pid=,args=").splitlines())
        return [
            int(row[0])
            for row in rows
            if Path(row[1]).name == program
            and "<defunct>" not in row
            and (not having or having in row)
        ]

    def wait_gone(self) -> None:
        deadline = time.monotonic() + 10
        while self.holder.alive() and time.monotonic() < deadline:
            time.sleep(0.1)


def install_image(image: Path, suite: str, mirror: str) -> None:
    """Debian with its own HTCondor, which every machine then runs over an overlay."""
    script = "sid"  # It serves every suite, even one that an older debootstrap does not know.
    subprocess.run(["debootstrap", "--variant=minbase", suite, image, mirror, script], check=True)
    policy = image / "usr/sbin/policy-rc.d"  # Keeps the package from starting its daemons.
    policy.write_text("#!/bin/sh\nexit 101\n")
    policy.chmod(0o755)
    packages = ["condor", "procps", "iproute2", "nftables", "tzdata"]
    chroot = ["unshare", "--pid", "--fork", "--mount-proc", "--root", str(image)]
    subprocess.run(
        [*chroot, "apt-get", "install", "-y", "--no-install-recommends", *packages],
        check=True,
        env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"},
    )
