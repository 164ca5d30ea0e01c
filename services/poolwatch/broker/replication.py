"""Replicas enough that an acknowledged record outlives any one broker.

With three replicas, two must have each record. With fewer, that rule would stop all writing
whenever a broker restarts, so the cluster's own default stays. A stricter default always stays.
"""

import logging
from collections.abc import Mapping
from typing import Any

from kafka.admin import ConfigResource
from kafka.errors import InvalidReplicationFactorError

log = logging.getLogger(__name__)

_REPLICAS, _IN_SYNC = 3, 2
_SETTING = "min.insync.replicas"


def create_replicated(
    admin: Any, name: str, partitions: int, configs: Mapping[str, str], replicas: int
) -> None:
    """With 0 for `replicas`, it takes as many as the cluster allows, up to three."""
    options = {"num_partitions": partitions, "configs": configs}
    # Clusters before Kafka 4 do not list brokers that are down, yet place replicas on them.
    choices = [replicas] if replicas else list(range(_REPLICAS, 0, -1))
    for count in choices:
        options["replication_factor"] = count
        try:
            (trial,) = admin.create_topics({name: options}, validate_only=True)["topics"]
            break
        except InvalidReplicationFactorError:
            if count == choices[-1]:
                raise
    # A user who may not see the default gets no settings here, and the safe value is then set.
    default = trial.get("configs", {}).get(_SETTING, {}).get("value", 1)
    if count >= _REPLICAS and int(default) < _IN_SYNC:
        options["configs"] = {**configs, _SETTING: str(_IN_SYNC)}
    admin.create_topics({name: options})


def make_safe(admin: Any, names: list[str], replicas_are_chosen: bool) -> None:
    """Raise the setting on topics that only inherit a lower one, and name what stays unsafe."""
    replicas = {
        topic["name"]: min(len(partition["replica_nodes"]) for partition in topic["partitions"])
        for topic in admin.describe_topics(names)
        if topic["partitions"]
    }
    few = [name for name, count in replicas.items() if count < _REPLICAS]
    if few and not replicas_are_chosen and len(admin.describe_cluster()["brokers"]) >= _REPLICAS:
        log.warning(
            "losing a broker can lose records of %s; give them %d replicas with Kafka's "
            "kafka-reassign-partitions.sh",
            ", ".join(few),
            _REPLICAS,
        )
    unsafe = [name for name in replicas if name not in few and not _raise_in_sync(admin, name)]
    if unsafe:
        log.warning(
            "losing a broker may lose records of %s; set %s=%d on them, or allow this user "
            "DescribeConfigs and AlterConfigs",
            ", ".join(unsafe),
            _SETTING,
            _IN_SYNC,
        )


def _raise_in_sync(admin: Any, name: str) -> bool:
    """False if the user may not see or change the setting."""
    described = admin.describe_configs([ConfigResource("topic", name, [_SETTING])], False, "all")
    if (setting := described["topic"][name].get(_SETTING)) is None:
        return False
    # A value on the topic itself is an operator's choice.
    if int(setting["value"]) >= _IN_SYNC or setting["config_source"] == "DYNAMIC_TOPIC_CONFIG":
        return True
    change = ConfigResource("topic", name, {_SETTING: str(_IN_SYNC)})
    if admin.alter_configs([change], raise_on_unknown=False)["topic"][name] != "OK":
        return False
    log.info("set %s=%d on the topic %s", _SETTING, _IN_SYNC, name)
    return True
