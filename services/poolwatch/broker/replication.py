"""Replicas enough that an acknowledged record outlives any one broker.

With three replicas, two must have each record. With fewer, that rule would stop all writing
whenever a broker restarts, so the cluster's own default stays. A stricter default always stays.
"""

import logging
from typing import Any

from kafka.admin import ConfigResource

log = logging.getLogger(__name__)

REPLICAS, IN_SYNC = 3, 2
IN_SYNC_SETTING = "min.insync.replicas"


def make_safe(admin: Any, names: list[str], replicas_are_chosen: bool) -> None:
    """Raise the setting on topics that only inherit a lower one, and name what stays unsafe."""
    replicas = {
        topic["name"]: min(len(partition["replica_nodes"]) for partition in topic["partitions"])
        for topic in admin.describe_topics(names)
        if topic["partitions"]
    }
    few = [name for name, count in replicas.items() if count < REPLICAS]
    if few and not replicas_are_chosen and len(admin.describe_cluster()["brokers"]) >= REPLICAS:
        log.warning(
            "losing a broker can lose records of %s; give them %d replicas with Kafka's "
            "kafka-reassign-partitions.sh",
            ", ".join(few),
            REPLICAS,
        )
    unsafe = [name for name in replicas if name not in few and not _raise_in_sync(admin, name)]
    if unsafe:
        log.warning(
            "losing a broker may lose records of %s; set %s=%d on them, or allow this user "
            "DescribeConfigs and AlterConfigs",
            ", ".join(unsafe),
            IN_SYNC_SETTING,
            IN_SYNC,
        )


def _raise_in_sync(admin: Any, name: str) -> bool:
    """False if the user may not see or change the setting."""
    described = admin.describe_configs(
        [ConfigResource("topic", name, [IN_SYNC_SETTING])], False, "all"
    )
    if (setting := described["topic"][name].get(IN_SYNC_SETTING)) is None:
        return False
    # A value on the topic itself is an operator's choice.
    if int(setting["value"]) >= IN_SYNC or setting["config_source"] == "DYNAMIC_TOPIC_CONFIG":
        return True
    change = ConfigResource("topic", name, {IN_SYNC_SETTING: str(IN_SYNC)})
    if admin.alter_configs([change], raise_on_unknown=False)["topic"][name] != "OK":
        return False
    log.info("set %s=%d on the topic %s", IN_SYNC_SETTING, IN_SYNC, name)
    return True
