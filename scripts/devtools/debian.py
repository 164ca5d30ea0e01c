"""Unpacks Debian packages into the cache. That needs no root and starts no service."""

import platform
import shlex
import shutil
import sysconfig
import tempfile
from pathlib import Path

from scripts.devtools.cache import NotHere, cached, run

# Debian keeps the scripts and fonts of Prometheus's web page in packages of their own.
_PROMETHEUS_PAGE = [
    "fonts-glyphicons-halflings",
    "libjs-bootstrap4",
    "libjs-d3",
    "libjs-eonasdan-bootstrap-datetimepicker",
    "libjs-jquery",
    "libjs-jquery-hotkeys",
    "libjs-moment",
    "libjs-moment-timezone",
    "libjs-mustache",
    "libjs-popper.js",
    "libjs-rickshaw",
]


def prometheus_programs() -> Path:
    """The folder of Prometheus, promtool, Alertmanager and amtool."""
    packages = ["prometheus", "prometheus-alertmanager", *_PROMETHEUS_PAGE]
    return cached("prometheus", lambda into: _unpack(into, "download", *packages)) / "usr/bin"


def mtail() -> Path:
    return cached("mtail", lambda into: _unpack(into, "download", "mtail")) / "usr/bin/mtail"


def chromium() -> Path:
    return cached("chromium", _unpack_chromium) / "chromium"


def systemd_analyze() -> Path:
    return cached("systemd", _unpack_systemd) / "systemd-analyze"


def rsyslog() -> Path:
    """The folder of `rsyslogd`, which finds its modules and omkafka by itself."""
    return cached("rsyslog", _unpack_rsyslog)


def _unpack_rsyslog(into: Path) -> None:
    _unpack(into, "install", "--download-only", "--reinstall", "rsyslog", "rsyslog-kafka")
    modules = into / f"usr/lib/{sysconfig.get_config_var('MULTIARCH')}/rsyslog"
    _write_launcher(into, "usr/sbin/rsyslogd", RSYSLOG_MODDIR=f"{modules}/")


def _unpack_chromium(into: Path) -> None:
    # Unlike `download`, this also brings the libraries that the system lacks.
    packages = ["chromium", "chromium-common", "fonts-dejavu-core"]
    _unpack(into, "install", "--download-only", "--reinstall", *packages)
    fonts = into / "fonts.conf"
    fonts.write_text(
        f"<fontconfig><dir>{into}/usr/share/fonts</dir><cachedir>{into}/font-cache</cachedir>"
        "<alias><family>monospace</family><prefer><family>DejaVu Sans Mono</family></prefer>"
        "</alias></fontconfig>"
    )
    _write_launcher(into, "usr/lib/chromium/chromium", FONTCONFIG_FILE=str(fonts))


def _unpack_systemd(into: Path) -> None:
    _unpack(into, "install", "--download-only", "--reinstall", "systemd", "libsystemd-shared")
    units = f"{into}/lib/systemd/system:{into}/usr/lib/systemd/system"
    _write_launcher(into, "usr/bin/systemd-analyze", SYSTEMD_UNIT_PATH=units)


def _write_launcher(into: Path, program: str, **env: str) -> None:
    """A script that runs an unpacked program with the libraries unpacked beside it."""
    arch = sysconfig.get_config_var("MULTIARCH")
    folders = [f"lib/{arch}", *(f"usr/lib/{arch}/{sub}" for sub in ("", "pulseaudio", "systemd"))]
    env["LD_LIBRARY_PATH"] = ":".join(str(into / folder) for folder in folders)
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in env.items())
    launcher = into / Path(program).name
    launcher.write_text(f'#!/bin/sh\n{exports}exec {shlex.quote(str(into / program))} "$@"\n')
    launcher.chmod(0o755)


def _unpack(into: Path, *request: str) -> None:
    # The packages of its derivatives differ: Ubuntu's chromium only installs a snap.
    if not (shutil.which("apt-get") and platform.freedesktop_os_release()["ID"] == "debian"):
        raise NotHere("it comes from Debian's packages, and this is not Debian")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for folder in ("lists", "archives"):
            (scratch / folder / "partial").mkdir(parents=True)
        # Package lists of our own: the system's may be stale or absent, and only root may update.
        apt = [
            "apt-get",
            "--yes",
            f"-oDir::State::Lists={scratch}/lists",
            f"-oDir::Cache={scratch}",
            f"-oDir::Cache::Archives={scratch}/archives",
            "-oDebug::NoLocking=true",
            "-oAPT::Install-Recommends=false",
            "-oAcquire::Languages=none",
        ]
        run(*apt, "update")
        run(*apt, *request, cwd=scratch / "archives")
        for package in (scratch / "archives").glob("*.deb"):
            run("dpkg-deb", "--extract", package, into)
