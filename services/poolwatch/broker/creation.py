"""Creates a topic with as many of its settings as the cluster allows."""

import re
from collections.abc import Mapping
from typing import Any

from kafka.errors import (
    InvalidConfigurationError,
    InvalidReplicationFactorError,
    InvalidRequestError,
    PolicyViolationError,
)

from poolwatch.broker.replication import IN_SYNC, IN_SYNC_SETTING, REPLICAS
from poolwatch.model.errors import UserError

_REFUSALS = PolicyViolationError, InvalidConfigurationError, InvalidRequestError
_UNCLEAN = "unclean.leader.election.enable"
# Managed clusters refuse some settings. A topic can do without these, or with the lesser values.
_OPTIONAL: dict[str, tuple[str, ...]] = {
    "max.message.bytes": (str(8 << 20), str(2 << 20), str(1 << 20)),
    "segment.bytes": (),
    _UNCLEAN: (),
    IN_SYNC_SETTING: (),
}


def create_replicated(
    admin: Any, name: str, partitions: int, configs: Mapping[str, str], replicas: int
) -> None:
    """With 0 for `replicas`, it takes as many as the cluster allows, up to three."""
    needed = {key: value for key, value in configs.items() if key not in _OPTIONAL}

    def create(settings: Mapping[str, str], trial: bool = True) -> Any:
        options = {"num_partitions": partitions, "replication_factor": count, "configs": settings}
        return admin.create_topics({name: options}, validate_only=trial)["topics"][0]

    def allows(settings: Mapping[str, str]) -> bool:
        try:
            return bool(create(settings))
        except _REFUSALS:
            return False

    # Clusters before Kafka 4 do not list brokers that are down, yet place replicas on them.
    choices = [replicas] if replicas else list(range(REPLICAS, 0, -1))
    for count in choices:
        try:
            defaults = create(needed).get("configs") or {}
            break
        except InvalidReplicationFactorError:
            if count == choices[-1]:
                raise
        except _REFUSALS as error:
            asked = [f"{partitions} partitions", f"{count} replicas"]
            asked += [f"{key}={value}" for key, value in needed.items()]
            said = re.findall(r"error_message=['\"](.*?)['\"][,)]", str(error))
            raise UserError(
                f"Kafka refuses to create {name} with {', '.join(asked)}: "
                f"{said[0] if said else type(error).__name__}; have that allowed, or see "
                "kafka.partitions and kafka.replication_factor"
            ) from None
    wanted = {**configs, _UNCLEAN: "false"}
    # A user who may not see the default gets no settings here, and the safe value is then set.
    if count >= REPLICAS and int(defaults.get(IN_SYNC_SETTING, {}).get("value", 1)) < IN_SYNC:
        wanted[IN_SYNC_SETTING] = str(IN_SYNC)
    if not allows(wanted):
        for key in sorted(wanted.keys() - needed.keys()):
            values = (v for v in (wanted[key], *_OPTIONAL[key]) if allows({**needed, key: v}))
            if value := next(values, None):
                needed[key] = value
        wanted = needed
    create(wanted, trial=False)
