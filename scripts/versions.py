"""Tests poolwatch with other versions than those of the lock file.

    python -m scripts.versions lowest [PYTEST ARGUMENTS]   each dependency's lowest declared version
    python -m scripts.versions newest [PYTEST ARGUMENTS]   the locked ones, on the newest Python

With no arguments, it runs some tests of every dependency's use, which take a few minutes.
"""

import os
import subprocess
import sys
from pathlib import Path

from scripts.devtools.cache import ROOT, cached, run
from scripts.devtools.conda import conda_prefix

NEWEST_PYTHON = "3.14"
"""The newest for which every dependency has wheels."""
_UV = "0.13.15"
_TESTS = (
    "tests/test_commands.py",
    "tests/ads",
    "tests/limits/test_patterns.py",
    "tests/logs/test_daemon_logs.py",
    "tests/formats/test_samples.py",
    "tests/monitoring/test_metrics.py",
    "tests/plugins/test_settings.py",
    "tests/reports/test_api.py",
    "tests/reports/test_access.py",
    "tests/reports/test_terminal.py",
    "tests/settings",
    "tests/worker/test_adapter.py",
    "tests/worker/test_findings_topic.py",
    "tests/worker/test_shard.py",
    "tests/worker/test_topic_settings.py",
)


def _uv(*arguments: str | Path) -> str:
    def fetch(into: Path) -> None:
        run(sys.executable, "-m", "pip", "install", f"uv=={_UV}", "--target", into)

    return run(cached(f"uv-{_UV}", fetch) / "bin/uv", *arguments, cwd=ROOT)


def _environment(which: str) -> Path:
    folder = ROOT / ".cache" / f"venv-{which}"
    install = "pip", "install", "--compile-bytecode", f"--python={folder}"
    if which == "lowest":
        _uv("venv", "--clear", "--python", sys.executable, folder)
        _uv(*install, "--resolution=lowest-direct", "--editable=.[ads]")
        lowest = _uv("pip", "freeze", "--quiet", "--exclude-editable", f"--python={folder}")
        print("Installed", *lowest.split(), flush=True)
        (folder / "lowest.txt").write_text(lowest)
        _uv(*install, "--group=dev", "--constraint", folder / "lowest.txt")
    else:
        python = conda_prefix(f"python={NEWEST_PYTHON}") / "bin/python"
        _uv("venv", "--clear", "--python", python, folder)
        _uv(*install, "--requirement=requirements.lock")
        _uv(*install, "--no-deps", "--editable=.")
    return folder / "bin"


def main() -> int:
    which, *tests = sys.argv[1:] or [""]
    if which not in ("lowest", "newest"):
        sys.exit(__doc__)
    programs = _environment(which)
    env = os.environ | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    return subprocess.call([programs / "pytest", "--quiet", *(tests or _TESTS)], cwd=ROOT, env=env)


if __name__ == "__main__":
    sys.exit(main())
