"""The changes that wake detectors. A detector that names one is also woken by its subclasses."""


class Change:
    """Anything at all that happens to the subject."""


class RunStarted(Change):
    """A job was placed on a slot."""


class RunEnded(Change):
    """A run ended in any way, or more became known of how."""


class RunEvicted(RunEnded):
    """Some log says that a run was evicted."""


class RunLost(RunEnded):
    """A run ended with no exit, eviction or hold."""


class RunFailed(RunEnded):
    """A run ended in a shadow exception or a starter's error."""


class JobHeld(Change):
    """A job was put on hold. Pool detectors hear of it some seconds later."""


class SlotChanged(Change):
    """A slot changed state. For a pool detector: the idle slots changed."""


class AdChanged(Change):
    """An ad of the machine expired or came back."""


class DaemonDied(Change):
    """A daemon ended unplanned."""


class PolicyFailed(Change):
    """A policy expression could not be evaluated."""


class PeerRefused(Change):
    """Some daemon turned the machine away."""


class Negotiated(Change):
    """The negotiator ran a cycle, or its host went on without one."""


class JobRejected(Change):
    """The negotiator rejected a job, or matched one that it had rejected."""


class JobsSettled(Change):
    """For a pool detector: jobs succeeded, failed at once or used run time."""


class Noted(Change):
    """A line fitted a plugin's pattern, or a detector sent a note."""


class LimitReached(Change):
    """For a pool detector: a limit held jobs back, or jobs flocked to another pool."""


class JobsFailed(Change):
    """For a pool detector: there is news of a cluster in which some job did not succeed."""


class JobsRemoved(Change):
    """For a pool detector: a policy removed jobs."""


class ContactFailed(Change):
    """A collector, schedd or startd could not be reached, or turned down a claim."""


class DiskFilled(Change):
    """A write on the machine failed for lack of space."""


class RunRequeued(RunEnded):
    """A job exited, and its policy runs it again."""


class JobSuspended(Change):
    """A job was suspended, or went on after that."""


class ClockMoved(Change):
    """The machine's clock was found to be far from the central manager's, or no longer so."""


Woken = type[Change]
