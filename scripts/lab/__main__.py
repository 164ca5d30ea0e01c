"""python -m scripts.lab: see docs/remedies.md."""

import os
import shutil
import signal
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

import click

from scripts.lab import proof, results
from scripts.lab.faults import TRIALS
from scripts.lab.machines import LabError, call, install_image
from scripts.lab.pool import Pool

_IMAGE = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
_NEW = click.Path(resolve_path=True, path_type=Path)


@click.group()
def main() -> None:
    """Real HTCondor pools in Linux namespaces. All but `list` needs root."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)


@main.command("list")
def list_trials() -> None:
    """Name the trials."""
    for trial in TRIALS.values():
        click.echo(f"{trial.name} ({trial.detector}: {trial.cause}): {trial.story}")


@main.command()
@click.argument("image", type=_NEW)
@click.option("--suite", default="forky", help="forky has HTCondor 25, and trixie 23.9.")
@click.option("--mirror", default="", help="A Debian mirror other than the default.")
def setup(image: Path, suite: str, mirror: str) -> None:
    """Install Debian and its HTCondor into the folder IMAGE."""
    install_image(image, suite, mirror)


@main.command()
@click.argument("image", type=_IMAGE)
@click.argument("name", type=click.Choice(list(TRIALS)), metavar="TRIAL")
@click.argument("out", type=_NEW)
def record(image: Path, name: str, out: Path) -> None:
    """Provoke one trial's fault, and save the pool's logs in the new folder OUT."""
    _version_of(image)
    if out.exists():
        raise click.ClickException(f"{out} already exists")
    with tempfile.TemporaryDirectory(prefix="lab-") as folder:
        try:
            proof.record(TRIALS[name], image, Path(folder, name), out)
        except LabError as error:
            raise click.ClickException(str(error)) from None


@main.command()
@click.argument("image", type=_IMAGE)
@click.argument("names", nargs=-1, type=click.Choice(list(TRIALS)), metavar="[TRIAL]...")
@click.option("--pools", default=6, type=click.IntRange(1), help="How many to run at once.")
def prove(image: Path, names: tuple[str, ...], pools: int) -> None:
    """The remedy run, for these trials or all. It keeps the logs of those that fail."""
    version, folder = _version_of(image), Path(tempfile.mkdtemp(prefix="lab-"))
    chosen = [TRIALS[name] for name in names or TRIALS]
    chosen = [t for t in chosen if not t.versions or version.partition(".")[0] in t.versions]
    failed, threads = 0, ThreadPoolExecutor(pools)
    try:
        running = {threads.submit(proof.prove, t, image, folder / t.name): t.name for t in chosen}
        for future in as_completed(running):
            name = running[future]
            try:
                results.store(name, version, result := future.result())
            except LabError as error:
                failed += 1
                results.store(name, version, None)
                click.echo(f"FAILED {name}: {error} (see {folder / name})")
            else:
                shutil.rmtree(folder / name)
                click.echo(
                    f"proved {name}: mended in {result.seconds} s; without, {result.without}"
                )
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        Pool.stop_all()
    click.echo(f"{len(chosen) - failed} of {len(chosen)} proved on HTCondor {version}")
    if failed:
        sys.exit(1)
    folder.rmdir()


def _version_of(image: Path) -> str:
    if os.geteuid():
        raise click.ClickException("the lab needs root, to make namespaces")
    if not (image / "usr/sbin/condor_master").exists():
        raise click.ClickException(f"{image} was not made by `setup`")
    return call(["chroot", str(image), "condor_version"]).split()[1]


if __name__ == "__main__":
    main()
