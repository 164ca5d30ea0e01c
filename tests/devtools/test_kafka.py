import uuid

import pytest
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import NewTopic

from scripts.devtools import Kafka, ToolError


def new_topic(brokers):
    name = f"devtools-{uuid.uuid4().hex}"
    admin = KafkaAdminClient(bootstrap_servers=brokers)
    admin.create_topics([NewTopic(name, 1, 1)])
    admin.close()
    return name


def write(topic, value, **connection):
    producer = KafkaProducer(**connection)
    producer.send(topic, value).get(timeout=60)
    producer.close()


def read(topic, count, brokers):
    consumer = KafkaConsumer(
        bootstrap_servers=brokers, auto_offset_reset="earliest", consumer_timeout_ms=60_000
    )
    consumer.assign([TopicPartition(topic, 0)])
    values = [next(consumer).value for _ in range(count)]
    consumer.close()
    return values


def test_records_survive_a_kill_and_a_stop():
    with Kafka() as broker:
        topic = new_topic(broker.brokers)
        write(topic, b"before the kill", bootstrap_servers=broker.brokers)
        broker.kill()
        broker.start()
        write(topic, b"before the stop", bootstrap_servers=broker.brokers)
        broker.stop()
        broker.start()
        assert read(topic, 2, broker.brokers) == [b"before the kill", b"before the stop"]
    assert not broker.process.running


def test_the_encrypted_listeners_take_records(kafka):
    topic, security = new_topic(kafka.brokers), kafka.security
    write(
        topic,
        b"by password",
        bootstrap_servers=security.sasl_brokers,
        security_protocol="SASL_SSL",
        ssl_cafile=str(security.ca_file),
        sasl_mechanism="SCRAM-SHA-512",
        sasl_plain_username=security.username,
        sasl_plain_password=security.password,
    )
    write(
        topic,
        b"by certificate",
        bootstrap_servers=security.ssl_brokers,
        security_protocol="SSL",
        ssl_cafile=str(security.ca_file),
        ssl_certfile=str(security.cert_file),
        ssl_keyfile=str(security.key_file),
    )
    assert read(topic, 2, kafka.brokers) == [b"by password", b"by certificate"]


def test_a_port_in_use_is_named(kafka):
    with pytest.raises(ToolError, match=f"port {kafka.port} is in use"):
        Kafka(kafka.port)
