"""The replicas of the topics, on clusters of one, two and three real brokers."""

from contextlib import ExitStack

import pytest
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ConfigResource,
    ResourcePattern,
    ResourceType,
)

from poolwatch.model.errors import UserError
from scripts.devtools import Kafka, wait_until
from tests.worker.pool import Pool
from tests.worker.records import start_of

IN_SYNC = "min.insync.replicas"
WITH_ACLS = {
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "allow.everyone.if.no.acl.found": "true",
}


def layouts(pool):
    """Each (replicas, of which in sync) that the pool's topics have."""
    with pool.admin() as admin:
        names = [name for name in admin.list_topics() if name.startswith(pool.name)]
        resources = [ConfigResource("topic", name, [IN_SYNC]) for name in names]
        configs = admin.describe_configs(resources, config_filter="all")["topic"]
        # A broker that has not heard of a topic or an ACL yet gives no settings.
        in_sync = {name: int(configs[name].get(IN_SYNC, {}).get("value", 0)) for name in names}
        return {
            (len(partition["replica_nodes"]), in_sync[topic["name"]])
            for topic in admin.describe_topics(names)
            for partition in topic["partitions"]
        }


def wait_for_layouts(pool, *wanted):
    wait_until(lambda: layouts(pool) == set(wanted), f"the layouts {wanted}", timeout=20)


def wait_for_brokers(pool, count):
    def listed():
        with pool.admin() as admin:
            return sum(not broker["is_fenced"] for broker in admin.describe_cluster()["brokers"])

    wait_until(lambda: listed() == count, f"{count} brokers")


def allow_only(pool, *operations):
    topics = ResourcePattern(ResourceType.TOPIC, pool.name, ACLResourcePatternType.PREFIXED)
    acls = [
        ACL("User:*", "*", ACLOperation[name], ACLPermissionType.ALLOW, topics)
        for name in operations
    ]
    with pool.admin() as admin:
        assert not admin.create_acls(acls)["failed"]


def create_inheriting(pool):
    with pool.admin() as admin:
        inherits = {"num_partitions": 2, "replication_factor": 3}
        inherits["configs"] = {"message.timestamp.type": "LogAppendTime"}
        admin.create_topics({pool.topics.of("jobs"): inherits}, wait_for_metadata=True)
    wait_for_layouts(pool, (3, 1))


def test_one_broker_is_usable_and_more_replicas_than_brokers_are_refused(pool):
    with pytest.raises(UserError, match=r"set kafka\.replication_factor"):
        pool.create_topics(replication_factor=3)
    pool.create_topics()
    wait_for_layouts(pool, (1, 1))


def test_topics_are_as_safe_as_a_growing_cluster_allows(tmp_path_factory, caplog):
    """One test, as each broker takes seconds to start."""

    def new_pool():
        return Pool(first, tmp_path_factory.mktemp("pool"))

    with ExitStack() as stack:
        first = stack.enter_context(Kafka(properties=WITH_ACLS))
        stack.enter_context(Kafka(properties=WITH_ACLS, joins=first))
        on_two = new_pool()
        wait_for_brokers(on_two, 2)
        on_two.create_topics()
        wait_for_layouts(on_two, (2, 1))
        assert not caplog.text.count("losing a broker")

        third = stack.enter_context(Kafka(properties=WITH_ACLS, joins=first))
        wait_for_brokers(on_two, 3)
        on_two.create_topics()
        assert "give them 3 replicas" in caplog.text

        by_shipper = new_pool()
        by_shipper.create_topics(for_worker=False)
        wait_for_layouts(by_shipper, (3, 2))

        existing = new_pool()
        create_inheriting(existing)
        existing.create_topics()
        wait_for_layouts(existing, (3, 2))

        limited = new_pool()
        create_inheriting(limited)
        allow_only(limited, "READ", "WRITE", "CREATE")
        limited.create_topics()
        assert "allow this user DescribeConfigs and AlterConfigs" in caplog.text
        assert f"cannot check the settings of {limited.topics.of('jobs')}," in caplog.text
        allow_only(limited, "DESCRIBE_CONFIGS")
        wait_for_layouts(limited, (3, 1), (3, 2))

        third.stop()
        one_down = new_pool()
        wait_for_brokers(one_down, 2)
        one_down.create_topics()
        wait_for_layouts(one_down, (3, 2))
        one_down.produce(start_of(1))


def test_a_stricter_default_is_kept(tmp_path):
    strict = {IN_SYNC: 3}
    with (
        Kafka(properties=strict) as first,
        Kafka(properties=strict, joins=first),
        Kafka(properties=strict, joins=first),
    ):
        pool = Pool(first, tmp_path)
        wait_for_brokers(pool, 3)
        pool.create_topics()
        wait_for_layouts(pool, (3, 3))
