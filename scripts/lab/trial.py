"""What a trial is: a fault to provoke, the finding that it must give, and how to tell its end."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from scripts.lab.pool import Job, Pool


@dataclass(frozen=True, kw_only=True)
class Fault:
    """A fault that has been provoked, and goes on until something mends it."""

    work: Callable[[], Sequence[Job]]
    """Called as each check begins. These jobs must succeed."""
    symptoms: Callable[[], int] = lambda: 0
    """How often it has struck. This must stand still for the trial's `calm`."""
    is_over: Callable[[], object] = lambda: True
    """What else must be true, such as that the site's policy still does what it was meant to."""
    is_up: Callable[[], object] = lambda: True
    """For a host that comes and goes: whether it can be given a command now."""
    person: Mapping[str, Callable[[], object]] = field(default_factory=dict)
    """What a person does on reading a manual step that has these words. Other such are skipped."""


@dataclass(frozen=True, kw_only=True)
class Trial:
    name: str
    detector: str
    cause: str
    story: str
    provoke: Callable[[Pool], Fault]
    config: Mapping[str, str] = field(default_factory=dict)
    """HTCondor's, by host."""
    prepare: Callable[[Pool], object] = lambda pool: None
    """Called before HTCondor starts."""
    settings: str = ""
    """poolwatch's, as TOML, where its default would take many minutes to fire."""
    limit: int = 45
    """The seconds that a check may take, with the steps and without."""
    calm: int = 0
    polls: bool = False
    """Whether poolwatch needs the pool's ads to name the cause."""
    dumps: bool = True
    """Whether poolwatch is given the hosts' configuration."""
    stops_pool: bool = False
    """Whether the fault itself takes healthy machines out of the collector."""
    versions: tuple[str, ...] = ()
    """The major versions of HTCondor that it is for, if not all."""


TRIALS: dict[str, Trial] = {}
Provoke = Callable[[Pool], Fault]


def trial(
    finding: str,
    *,
    config: Mapping[str, str] | None = None,
    prepare: Callable[[Pool], object] = lambda pool: None,
    settings: str = "",
    limit: int = 45,
    calm: int = 0,
    polls: bool = False,
    dumps: bool = True,
    stops_pool: bool = False,
    versions: tuple[str, ...] = (),
) -> Callable[[Provoke], Provoke]:
    """`finding` is `detector:cause`. The function gives the name, and its docstring the story."""

    def add(provoke: Provoke) -> Provoke:
        name, (detector, cause) = provoke.__name__.replace("_", "-"), finding.split(":")
        TRIALS[name] = Trial(
            name=name,
            detector=detector,
            cause=cause,
            story=provoke.__doc__ or "",
            provoke=provoke,
            config=config or {},
            prepare=prepare,
            settings=settings,
            limit=limit,
            calm=calm,
            polls=polls,
            dumps=dumps,
            stops_pool=stops_pool,
            versions=versions,
        )
        return provoke

    return add
