"""The code of earlier releases, from the project's own history."""

import shutil
from pathlib import Path

from scripts.devtools.cache import ROOT, cached, run

RELEASES = {1: "6e172b9"}
"""For each stored format, the commit that was released with it."""


def release_path(version: int) -> str:
    """With this as PYTHONPATH, a process runs that release. It needs a clone with history."""

    def unpack(into: Path) -> None:
        archive = into / "source.tar"
        run(
            "git",
            "-C",
            ROOT,
            "archive",
            "--output",
            archive,
            RELEASES[version],
            "services",
            "plugins",
        )
        shutil.unpack_archive(archive, into)

    folder = cached(f"release-{RELEASES[version]}", unpack)
    return f"{folder / 'services'}:{folder / 'plugins'}"
