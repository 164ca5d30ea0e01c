"""Keeps workers of 6e172b9 and later ones from being in the group together.

That release sends a newer worker's facts to the dead letters, where later ones wait at them. Kafka
admits no member whose protocol the others lack, so a protocol of another name keeps the two apart.
"""

from contextlib import closing

from kafka import KafkaAdminClient
from kafka.errors import KafkaError

from poolwatch.broker.connection import client_options
from poolwatch.broker.topics import Topics
from poolwatch.settings.schema import Settings

PROTOCOL = "poolwatch"


def has_older_workers(settings: Settings) -> bool:
    """False if the brokers cannot say. Joining then fails by itself if there are any."""
    name = Topics(settings.pool).group
    try:
        with closing(KafkaAdminClient(**client_options(settings))) as admin:
            group = admin.describe_groups([name])[name]
    except KafkaError:
        return False
    return bool(group["members"]) and group["protocol_data"] not in ("", PROTOCOL)
