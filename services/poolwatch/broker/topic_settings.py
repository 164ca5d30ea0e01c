"""The settings of each kind of topic: those that new ones get, and what existing ones must have."""

import logging
from collections.abc import Mapping
from typing import Any

from kafka.admin import ConfigResource

from poolwatch.model.errors import UserError

log = logging.getLogger(__name__)

LARGEST_MESSAGE = 32 << 20
"""What new topics take where the cluster allows it, and the most that clients send."""
_STOCK_MESSAGE = 1_000_000
"""What a broker takes by default, which is all that workers and shippers need."""
_DAY_MS = 86_400_000

Configs = Mapping[str, str]
EVENTS: Configs = {
    "cleanup.policy": "delete",
    # State ages by this time, which one shipper's wrong clock must not set.
    "message.timestamp.type": "LogAppendTime",
    "max.message.bytes": str(LARGEST_MESSAGE),
}
CHANGELOG: Configs = {
    # Rows never expire. Workers delete those that a snapshot has replaced.
    "cleanup.policy": "compact,delete",
    "retention.ms": "-1",
    "retention.bytes": "-1",
    "segment.bytes": str(128 << 20),
    "max.message.bytes": str(LARGEST_MESSAGE),
}
COMPACTED: Configs = {"cleanup.policy": "compact", "segment.bytes": str(128 << 20)}
DEAD_LETTERS: Configs = {"max.message.bytes": str(LARGEST_MESSAGE)}


def check_settings(admin: Any, kinds: Mapping[str, Configs], for_worker: bool) -> list[str]:
    """Raises UserError with all that must be changed. Returns the topics that it may not see."""
    described = admin.describe_configs([ConfigResource("topic", n) for n in kinds], False, "all")
    found = {
        name: {key: setting["value"] for key, setting in settings.items()}
        for name, settings in described["topic"].items()
        if settings
    }
    wrong: dict[str, list[str]] = {}
    for name, has in sorted(found.items()):
        for fix in _fixes(kinds[name], has, for_worker):
            wrong.setdefault(fix, []).append(name)
    if wrong:
        fixes = (fix.format(", ".join(names)) for fix, names in wrong.items())
        raise UserError(f"Kafka's topics need other settings: {'; '.join(fixes)}")
    if for_worker:
        _warn_of_risks(kinds, found)
    return sorted(kinds.keys() - found.keys())


def _fixes(kind: Configs, has: Configs, for_worker: bool) -> list[str]:
    """A shipper stops only if it cannot write, as events are safer in Kafka than in their logs."""
    fixes, policy = [], has.get("cleanup.policy", "")
    if int(has.get("max.message.bytes", _STOCK_MESSAGE)) < _STOCK_MESSAGE:
        fixes.append(f"set max.message.bytes={_STOCK_MESSAGE} or more on {{}}")
    if kind is EVENTS and "compact" in policy:
        fixes.append("set cleanup.policy=delete on {}, as events have no keys")
    if kind is EVENTS and for_worker and has.get("message.timestamp.type") == "CreateTime":
        fixes.append(
            "set message.timestamp.type=LogAppendTime on {}, or a shipper's wrong clock can "
            "expire events and state"
        )
    expires = any(int(has.get(limit, -1)) >= 0 for limit in ("retention.ms", "retention.bytes"))
    if kind is CHANGELOG and "delete" in policy and expires:
        fixes.append(
            "set cleanup.policy=compact,delete, retention.ms=-1 and retention.bytes=-1 on {}, or "
            "Kafka will delete the workers' state"
        )
    if kind is COMPACTED and "delete" in policy and expires:
        fixes.append("set cleanup.policy=compact on {}, or Kafka will delete what still holds")
    return fixes


def _warn_of_risks(kinds: Mapping[str, Configs], found: Mapping[str, Configs]) -> None:
    """These are a site's to choose, and topics may inherit them from the cluster."""
    if unclean := [n for n in found if found[n].get("unclean.leader.election.enable") == "true"]:
        log.warning(
            "losing a broker can lose records of %s; set unclean.leader.election.enable=false",
            ", ".join(unclean),
        )
    kept = {n: int(has.get("retention.ms", -1)) for n, has in found.items() if kinds[n] is EVENTS}
    if brief := [name for name, milliseconds in kept.items() if 0 <= milliseconds < _DAY_MS]:
        log.warning(
            "%s keep events for under a day, and lose them if workers are away for longer; "
            "raise retention.ms",
            ", ".join(brief),
        )
