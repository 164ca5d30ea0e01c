"""The code of earlier releases, from the project's own history."""

import shutil
from pathlib import Path

from scripts.devtools.cache import ROOT, NotHere, ToolError, cached, run

RELEASES = {1: "6e172b9"}
"""For each stored format, the commit that was released with it."""


def release_root(version: int) -> Path:
    """That release's `services`, `plugins`, `scripts` and `docs`. It needs a clone with history."""
    commit, parts = RELEASES[version], ("services", "plugins", "scripts", "docs")

    def unpack(into: Path) -> None:
        try:
            run("git", "-C", ROOT, "cat-file", "-e", commit)
        except (ToolError, OSError):
            raise NotHere(f"the release {commit} is not here; clone the whole history") from None
        archive = into / "source.tar"
        run("git", "-C", ROOT, "archive", "--output", archive, commit, *parts)
        shutil.unpack_archive(archive, into)

    return cached(f"release-{commit}", unpack)


def python_path(root: Path) -> str:
    """With this as PYTHONPATH, a process runs the code under `root`."""
    return f"{root / 'services'}:{root / 'plugins'}"
