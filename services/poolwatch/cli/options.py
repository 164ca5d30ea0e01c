"""Flags that several commands share. Each sets the setting of the same name."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from poolwatch.model.span import Span, span_of
from poolwatch.settings.load import load_settings
from poolwatch.settings.schema import Settings

if TYPE_CHECKING:
    from poolwatch.registry.plugins import Plugins
    from poolwatch.web.client import Client

_F = TypeVar("_F", bound=Callable[..., Any])

_OPTIONS = {
    "config": click.option(
        "--config",
        type=click.Path(path_type=Path),
        envvar="POOLWATCH_CONFIG",
        metavar="FILE",
        help="A TOML file of settings.",
    ),
    "pool": click.option("--pool", metavar="NAME", help="The pool's name.  [default: default]"),
    "host": click.option("--host", metavar="NAME", help="The host that wrote the logs."),
    "timezone": click.option(
        "--timezone",
        metavar="[HOST=]ZONE",
        multiple=True,
        help="The logs' time zone, for all hosts or one. May be repeated.  [default: this host's]",
    ),
    "year": click.option(
        "--year", type=int, metavar="YEAR", help="The year in which logs without one begin."
    ),
    "time_format": click.option(
        "--time-format", metavar="FORMAT", help="The pool's DEBUG_TIME_FORMAT, if it sets one."
    ),
    "brokers": click.option("--brokers", metavar="HOST:PORT,...", help="The Kafka brokers."),
    "state_dir": click.option(
        "--state-dir", metavar="DIR", help="Where positions and state are kept."
    ),
    "listen": click.option(
        "--listen",
        metavar="HOST:PORT",
        help="Where to serve the page, the API and metrics.  [default: 127.0.0.1:9680]",
    ),
    "allow_anonymous": click.option(
        "--allow-anonymous",
        "api__allow_anonymous",
        is_flag=True,
        help="Serve with no token, even if --listen is not a loopback address.",
    ),
    "advertise": click.option(
        "--advertise", metavar="HOST:PORT", help="Where other workers reach this one."
    ),
    "poll": click.option(
        "--poll/--no-poll",
        "poll__enabled",
        default=None,
        # The settings take a false flag for one that was not given.
        callback=lambda _context, _option, value: value if value is None else str(value).lower(),
        help="Ask the pool for idle slots and the ads of rejected jobs. By default, where it can.",
    ),
}
_COMMON = ("config", "pool", "host", "timezone", "state_dir", "listen")
READING = ("config", "pool", "host", "timezone", "year", "time_format")

verbose = click.option("--verbose", "-v", is_flag=True, help="Leave nothing out of the text.")
since = click.option(
    "--since",
    default="",
    metavar="TIME",
    help="Keep what went on after this: '2026-03-01 08:00', an age (3d) or a day (sat).",
)
until = click.option("--until", default="", metavar="TIME", help="Keep what began before this.")
server = click.option(
    "--server", metavar="URL", help="Ask a running `run` or `worker` instead of reading logs."
)
text_or_json = click.option(
    "--format", "form", type=click.Choice(["text", "json"]), default="text", show_default=True
)


def flags(*names: str) -> Callable[[_F], _F]:
    def add(command: _F) -> _F:
        for name in reversed(names):
            command = _OPTIONS[name](command)
        # A wrapper script may give every command the same flags, as it may the same settings file.
        for name in _COMMON:
            if name not in names:
                flag = f"--{name.replace('_', '-')}"
                command = click.option(flag, hidden=True, expose_value=False)(command)
        return command

    return add


def plugins_from(given: dict[str, Any]) -> "Plugins":
    """The detectors, with the settings that the flags, the environment and the file give."""
    from poolwatch.registry.plugins import load_plugins  # It brings the whole engine with it.

    return load_plugins(load_settings(given.pop("config"), **given))


def span_from(since: str, until: str, settings: Settings) -> Span:
    """A time with no zone is in that of the logs."""
    from poolwatch.files.hosts import Zones

    return span_of(since, until, Zones(settings.timezone).of("")) if since or until else Span()


def of_client(command: _F) -> _F:
    """The flags of a command that only talks to a service."""
    address = click.option(
        "--server", metavar="URL", help="A running `run` or `worker`.  [default: at --listen]"
    )
    return address(flags("config", "listen")(command))


def client_from(given: dict[str, Any]) -> "Client":
    from poolwatch.web.client import Client

    address = given.pop("server")
    settings = load_settings(given.pop("config"), **given)
    return Client(address or settings.listen, settings)
