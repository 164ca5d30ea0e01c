"""The entry point. Each command is imported only when it is used, so that each starts fast."""

import gc
import importlib
import logging
import os
import sys

import click

from poolwatch.model.errors import UserError

_COMMANDS = (
    "demo",
    "analyze",
    "explain",
    "list",
    "parse",
    "check-config",
    "run",
    "ship",
    "relay",
    "worker",
    "silence",
    "retire",
    "plugin",
)
# These retry by themselves and say so at length. What matters reaches poolwatch as an error.
_CHATTY = ("kafka", "aiokafka", "faust", "mode", "asyncio")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        name = cmd_name.replace("-", "_")
        module = importlib.import_module(f"poolwatch.cli.{name}")
        command: click.Command = getattr(module, "list_" if name == "list" else name)
        return command


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="poolwatch")
def poolwatch() -> None:
    """Reads the logs of an HTCondor pool and says what is wrong, why, and what to change."""


def main() -> None:
    # Importing and reading make much garbage but few cycles, so collecting often only costs time.
    gc.set_threshold(50_000, 20, 100)
    _set_up_logging()
    try:
        poolwatch(prog_name="poolwatch")
    except UserError as error:
        message = "".join(c if c.isprintable() else " " for c in str(error))
        sys.exit(f"poolwatch: {message}")
    finally:
        gc.freeze()  # Spares the collections at exit.


def _set_up_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger("poolwatch").setLevel(logging.INFO)
    for name in _CHATTY:
        logger = logging.getLogger(name)
        if os.environ.get("POOLWATCH_DEBUG"):
            logger.setLevel(logging.INFO)
        else:
            logger.propagate = False
            logger.addHandler(logging.NullHandler())
