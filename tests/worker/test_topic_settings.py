"""Topics that a site makes by hand, and clusters that refuse some settings."""

import re
from contextlib import closing, nullcontext
from random import Random

import pytest
from kafka import KafkaAdminClient, KafkaProducer, TopicPartition
from kafka.admin import ConfigResource
from kafka.errors import PolicyViolationError

from poolwatch.broker.reading import open_reader, read_range
from poolwatch.broker.topics import ensure_compacted
from poolwatch.model.errors import UserError
from poolwatch.settings.schema import Settings
from poolwatch.storage.journal import LARGEST_PIECE
from scripts.devtools import wait_until

STAMPED = {"message.timestamp.type": "LogAppendTime"}
FOR_EVER = {"retention.ms": "-1"}


def settings_of(pool, name):
    with pool.admin() as admin:
        found = admin.describe_configs([ConfigResource("topic", name)])["topic"][name]
    return {key: setting["value"] for key, setting in found.items()}


def make(pool, suffix, configs, partitions=2):
    name = f"{pool.topics.group}-{suffix}"
    with pool.admin() as admin:
        options = {"num_partitions": partitions, "replication_factor": 1, "configs": configs}
        admin.create_topics({name: options}, wait_for_metadata=True)
    return name


@pytest.mark.parametrize(
    ("suffix", "configs", "fix", "stops_shippers"),
    [
        ("jobs", {}, "message.timestamp.type=LogAppendTime", False),
        ("jobs", STAMPED | {"cleanup.policy": "compact"}, "cleanup.policy=delete", True),
        ("slots", STAMPED | {"max.message.bytes": "500000"}, "max.message.bytes=1000000", True),
        ("jobs-changelog", {}, "cleanup.policy=compact,delete, retention.ms=-1", False),
        ("jobs-changelog", {"cleanup.policy": "compact,delete"}, "retention.ms=-1", False),
        ("slots-changelog", FOR_EVER | {"retention.bytes": "9999999"}, "retention.bytes=-1", False),
    ],
)
def test_a_setting_that_loses_data_is_named(pool, suffix, configs, fix, stops_shippers):
    refused = pytest.raises(UserError, match=f"{re.escape(fix)}.* on {make(pool, suffix, configs)}")
    with refused if stops_shippers else nullcontext():
        pool.create_topics(for_worker=False)
    with refused:
        pool.create_topics()


def test_topics_that_keep_all_are_taken_and_risks_are_named(pool, caplog):
    make(pool, "slots", STAMPED | {"retention.ms": "3600000"})
    jobs = make(pool, "jobs", STAMPED | {"unclean.leader.election.enable": "true"})
    make(pool, "jobs-changelog", {"cleanup.policy": "compact"})
    make(pool, "slots-changelog", FOR_EVER)
    pool.create_topics()
    assert f"{pool.topics.of('slots')} keep events for under a day" in caplog.text
    assert f"records of {jobs}; set unclean.leader.election.enable=false" in caplog.text


def test_a_topic_of_findings_that_would_forget_or_is_too_small_is_named(pool):
    settings = Settings(brokers=pool.kafka.brokers)
    with pytest.raises(UserError, match=r"set cleanup\.policy=compact on \w+-poolwatch-silences"):
        ensure_compacted(settings, make(pool, "silences", {}, 1), 1)
    with pytest.raises(UserError, match="findings has 2 partitions; give it 5"):
        ensure_compacted(settings, make(pool, "findings", {"cleanup.policy": "compact"}), 5)


def refusing(monkeypatch, is_refused):
    """As a broker's `create.topic.policy.class.name` does."""
    create = KafkaAdminClient.create_topics

    def create_if_allowed(admin, topics, **options):
        for key, value in next(iter(topics.values()))["configs"].items():
            if is_refused(key, value):
                raise PolicyViolationError(f"error_message='{key} may not be {value}', configs=[]")
        return create(admin, topics, **options)

    monkeypatch.setattr(KafkaAdminClient, "create_topics", create_if_allowed)


@pytest.mark.parametrize("most", [8 << 20, 0])
def test_topics_are_made_with_what_a_managed_cluster_allows(pool, monkeypatch, most):
    def is_refused(key, value):
        is_too_large = key == "max.message.bytes" and int(value) > most
        return is_too_large or key.startswith(("segment.", "unclean."))

    refusing(monkeypatch, is_refused)
    pool.create_topics()
    made = wait_until(lambda: settings_of(pool, pool.topics.changelog("jobs")), "its settings")
    assert made.pop("max.message.bytes", "0") == str(most)
    assert made.items() >= {("cleanup.policy", "compact,delete"), ("retention.ms", "-1")}
    assert "segment.bytes" not in made


def test_a_refused_setting_that_state_rests_on_is_named(pool, monkeypatch):
    refusing(monkeypatch, lambda key, value: key == "retention.ms")
    with pytest.raises(UserError, match=r"refuses to create .*: retention\.ms may not be -1; have"):
        pool.create_topics()


@pytest.mark.parametrize("codec", ["uncompressed", "lz4", "snappy"])
def test_the_largest_row_fits_a_stock_broker_that_compresses_in_its_own_way(pool, codec):
    name, row = make(pool, "rows", {"compression.type": codec}), Random(1).randbytes(LARGEST_PIECE)
    brokers = pool.kafka.brokers
    with closing(KafkaProducer(bootstrap_servers=brokers, compression_type="zstd")) as producer:
        producer.send(name, row, partition=0).get(timeout=60)
    with closing(open_reader(Settings(brokers=brokers))) as reader:
        assert [r.value for r in read_range(reader, TopicPartition(name, 0), range(1))] == [row]
