"""Installs programs from conda-forge, with no conda and no root."""

import asyncio
from pathlib import Path

from scripts.devtools.cache import CACHE, ToolError, cached


def conda_prefix(*specs: str) -> Path:
    """A folder that holds the packages, each given as `NAME=VERSION`, and all that they need."""
    name = specs[0].replace("=", "-")
    return cached(name, lambda prefix: asyncio.run(_install(specs, prefix)))


async def _install(specs: tuple[str, ...], prefix: Path) -> None:
    import rattler  # Slow to import, and seldom needed.

    downloads = CACHE / "conda"
    try:
        records = await rattler.solve(
            ["conda-forge"],
            specs,
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, downloads / "packages", show_progress=False)
    except Exception as error:  # Rattler's errors have no base class of their own.
        raise ToolError(f"conda-forge did not supply {', '.join(specs)}: {error}") from error
