"""Which host's value of a knob counts."""

from collections.abc import Iterator, Sequence

from poolwatch.config_check.config import Config

# A pool has two or three. Each is paired with every host.
_MOST_MANAGERS = 8


def running(hosts: Sequence[Config], daemon: str, *knobs: str) -> list[Config]:
    """The hosts that run the daemon, and those that may and set one of its `knobs`.

    If it runs on none, all are taken: most pools give every host the same policy files.
    """
    possible = [host for host in hosts if host.runs(daemon) is not False]
    likely = [
        host for host in possible if host.runs(daemon) or any(host.find(k, daemon) for k in knobs)
    ]
    return likely or possible or list(hosts)


def served(
    hosts: Sequence[Config], managers: Sequence[Config], daemon: str
) -> Iterator[tuple[Config, Config]]:
    """Each host with each of `managers` that runs the daemon, or else with the best guess."""
    certain = [manager for manager in managers if manager.runs(daemon)][:_MOST_MANAGERS]
    likely = set(managers)
    for host in hosts:
        for manager in certain or [host if host in likely else managers[0]]:
            yield host, manager
