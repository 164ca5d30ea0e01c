"""What keeps jobs waiting, beyond the negotiator's bare rejections."""

from datetime import datetime, timedelta
from itertools import pairwise

from msgspec import Struct

from poolwatch.model.evidence import Evidence
from poolwatch.model.history import Occurrence

_USUAL_GAP = timedelta(minutes=1)
# The schedd logs the state of its transfer queue this often.
_SCHEDD_INTERVAL = timedelta(minutes=5)


class Stretch(Struct, frozen=True, array_like=True, gc=False):
    """A time in which one limit was reached again and again, or one user's jobs flocked.

    | `kind` | `name` |
    |---|---|
    | `max_jobs_running` | Empty |
    | `transfer_queue` | `upload` or `download` |
    | `group_quota` | The accounting group |
    | `ceiling`, `flocking` | The submitter |
    """

    kind: str
    host: str
    name: str
    times: tuple[datetime, ...]
    """The latest cycles in which it was so. `total` counts them all."""
    total: int
    first: Evidence
    last: Evidence
    detail: str = ""
    """The quota, or the other pool."""
    waited: timedelta = timedelta()
    """The longest that one transfer is known to have waited."""
    ongoing: bool = True
    """Whether its host's logs have yet to reach `over`."""

    @property
    def over(self) -> datetime:
        """When it is taken to have ended, as no line says so."""
        latest = self.times[-6:]
        gaps = [later - earlier for earlier, later in pairwise(latest)]
        least = _SCHEDD_INTERVAL if self.kind == "transfer_queue" else _USUAL_GAP
        return self.last.time + 3 * max([least, *gaps])

    def covers(self, time: datetime) -> bool:
        return self.first.time - _USUAL_GAP <= time < self.over


class IdleAd(Occurrence, frozen=True):
    """What an idle job's own ad said of its wait."""

    since: datetime | None
    rejection: str
    """The negotiator's last reason for it, or for a job like it."""
    obstacle: str
    """A sentence, if the job is not waiting for a slot at all."""
