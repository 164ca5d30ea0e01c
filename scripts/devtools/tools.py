"""Which programs the tests use, at which versions, and where each comes from."""

import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from scripts.devtools import debian, maven
from scripts.devtools.cache import NotHere, ToolError, cached, run
from scripts.devtools.conda import conda_prefix

KAFKA_VERSION = "4.4.0"
_JAVA = "openjdk=21.0.10"


@dataclass(frozen=True)
class _Tool:
    install: Callable[[], Path]
    # One on PATH is used if it is this new. With None, only the pinned version will do.
    at_least: tuple[int, int] | None = None


def _conda(program: str, *specs: str) -> Callable[[], Path]:
    return lambda: conda_prefix(*specs) / "bin" / program


def _debian(program: str) -> Callable[[], Path]:
    return lambda: debian.prometheus_programs() / program


# Debian offers one version of a package, so those have a lower limit in place of a pin.
# conda-forge's Prometheus has no promtool, and predates `keep_firing_for` (2.42).
TOOLS = {
    "java": _Tool(_conda("java", _JAVA), at_least=(17, 0)),
    "mvn": _Tool(_conda("mvn", "maven=3.9.16", _JAVA), at_least=(3, 8)),
    "prometheus": _Tool(_debian("prometheus"), at_least=(2, 42)),
    "promtool": _Tool(_debian("promtool"), at_least=(2, 42)),
    "alertmanager": _Tool(_debian("prometheus-alertmanager"), at_least=(0, 25)),
    "amtool": _Tool(_debian("amtool"), at_least=(0, 25)),
    "chromium": _Tool(debian.chromium, at_least=(120, 0)),
    "systemd-analyze": _Tool(debian.systemd_analyze, at_least=(250, 0)),
    "rsyslogd": _Tool(lambda: debian.rsyslog() / "rsyslogd"),
    "helm": _Tool(_conda("helm", "kubernetes-helm=4.2.0")),
    "etcd": _Tool(_conda("etcd", "etcd=3.4.16")),
    "kube-apiserver": _Tool(_conda("kube-apiserver", "kubernetes-server=1.34.3")),
    "docker-compose": _Tool(_conda("docker-compose", "docker-compose=5.5.1")),
}


@cache
def tool(name: str) -> Path:
    """The path of a program in `TOOLS`, installed on first use. Raises `ToolError`."""
    if name not in TOOLS:
        raise ToolError(f"unknown tool {name}: choose from {', '.join(TOOLS)}")
    wanted = TOOLS[name]
    found = shutil.which(name)
    if found and wanted.at_least and _version(Path(found)) >= wanted.at_least:
        return Path(found)
    remedy = "check the network and try again"
    if wanted.at_least:
        remedy = "put version {}.{} or later on PATH".format(*wanted.at_least)
    try:
        path = wanted.install()
    except ToolError as error:
        if isinstance(error, NotHere) and not wanted.at_least:
            remedy = "use Debian"
        raise type(error)(f"cannot install {name}: {error}. To go on, {remedy}.") from error
    if wanted.at_least and _version(path) < wanted.at_least:
        raise ToolError(f"{path} is too old or does not run; {remedy}")
    return path


def kafka_jars(version: str = KAFKA_VERSION) -> Path:
    """The folder of the broker's jars."""
    jars = [f"org.apache.kafka:kafka_2.13:{version}", "org.slf4j:slf4j-simple:1.7.36"]
    if tuple(map(int, version.split(".")[:2])) < (2, 4):
        # These have no build for Scala 2.13, and their own ZooKeeper fails on Java 17.
        jars = [jars[0].replace("_2.13", "_2.12"), jars[1], "org.apache.zookeeper:zookeeper:3.5.10"]
    return cached(f"kafka-{version}", lambda into: maven.fetch(tool("mvn"), jars, into))


def _version(program: Path) -> tuple[int, ...]:
    try:
        printed = run(program, "--version", env=maven.environment(program))
    except (ToolError, OSError):
        return ()
    # As in "openjdk 17.0.15", "openjdk 21 2023-09-19" and "systemd 252 (252.39)".
    found = re.search(r" (\d+)(?:\.(\d+)| [\d(])", printed)
    return (int(found[1]), int(found[2] or 0)) if found else ()
