import json
import signal
import threading

import pytest
from kafka import TopicPartition

from poolwatch.model.errors import UserError
from poolwatch.model.events import LogGapEvent, NotedEvent, RunEndedEvent
from poolwatch.shipper.relay import Relay
from scripts.devtools import Process, tool, wait_until
from scripts.devtools.pools import ROOT
from tests.forwarded.relaying import Topic, catch_up
from tests.forwarded.sending import Sender
from tests.shipper.following import event, line
from tests.support import engine

SECRET = "<192.0.2.1:9618>#1700000000#7#0123456789abcdef0123456789abcdef01234567"


def sent(sender, text):
    return [(sender.host, raw) for raw in sender.records(text)]


def ends(topic):
    """What a worker would keep."""
    events = [e for e in topic.published()["jobs"] if type(e) is RunEndedEvent]
    return [(e.job, e.exit_code) for e in {(e.source, e.offset): e for e in events}.values()]


@pytest.mark.parametrize("shape", ["filebeat", "rfc5424"])
@pytest.mark.parametrize("has_checkpoint", [True, False])
def test_a_relay_that_dies_in_mid_event_loses_nothing(kafka, shape, has_checkpoint):
    topic, sender = Topic(kafka, engine.plugins()), Sender("job.log", shape)
    records = sent(sender, event(1) + event(2) + event(3))
    topic.send(records[:4])
    with topic.relay() as relay:
        catch_up(relay)
        if has_checkpoint:
            relay.checkpoint()
            with topic.admin() as admin:
                admin.delete_records({TopicPartition(topic.name, 0): -1})
    topic.send(records[4:])
    with topic.relay() as relay:
        catch_up(relay)
    assert ends(topic) == [("1.0", 3), ("2.0", 3), ("3.0", 3)]


def test_patterns_are_looked_for_and_no_secret_is_kept(kafka, clock):
    rule = {"name": "odd", "pattern": "Odd claim", "message": "Odd."}
    topic = Topic(kafka, engine.plugins(rules=[rule]))
    topic.send(sent(Sender("SchedLog"), f"{line(1)}{line(2)[:17]} Odd claim {SECRET}\n"))
    with topic.relay() as relay:
        catch_up(relay)
        relay.checkpoint()
        _, state = relay._checkpoints.load(TopicPartition(topic.name, 0), "")
    assert b"Odd claim" in state
    assert SECRET[-20:].encode() not in state
    with topic.relay() as relay:
        catch_up(relay)
        clock.now += 5
        catch_up(relay)
    [note] = [e for e in topic.published()["slots"] if type(e) is NotedEvent]
    assert note.offset == len(line(1))
    assert SECRET[-20:] not in note.text


def test_records_that_expired_unread_are_a_gap(kafka):
    topic, sender = Topic(kafka, engine.plugins()), Sender("job.log", "rfc5424")
    topic.send(sent(sender, event(1)))
    with topic.relay() as relay:
        catch_up(relay)
        relay.checkpoint()
    topic.send(sent(sender, event(2)))
    with topic.admin() as admin:
        admin.delete_records({TopicPartition(topic.name, 0): -1})
    topic.send(sent(sender, event(3)))
    with topic.relay() as relay:
        wait_until(lambda: relay.step() and len(ends(topic)) == 2, "the third job")
    [gap] = [e for e in topic.published()["slots"] if type(e) is LogGapEvent]
    assert gap.text == f"up to 3 records of {topic.name}/0 expired unread"


def test_a_missing_topic_is_named(kafka):
    settings = Topic(kafka, engine.plugins()).settings
    with pytest.raises(UserError, match="no topic absent; check --topic"):
        Relay("absent", settings, (), threading.Event())


def test_two_relays_share_what_real_rsyslog_sends_and_one_is_killed(kafka, tmp_path):
    topic, path = Topic(kafka, engine.plugins(), partitions=2), tmp_path / "EventLog"
    shipped = (ROOT / "deploy/forwarders/rsyslog.conf").read_text()
    for usual, own in (
        ("/var/log/condor", tmp_path),
        ("kafka.example.org:9092", kafka.brokers),
        ("condor-lines", topic.name),
        ("global(", f'global(workDirectory="{tmp_path}" localHostname="ap1.example.org" '),
    ):
        shipped = shipped.replace(usual, str(own))
    (tmp_path / "conf").write_text(shipped)
    path.write_text(event(1) + event(2)[:-4])
    env = {"POOLWATCH_KAFKA_PARTITIONS": "1", "POOLWATCH_KAFKA_SESSION_TIMEOUT": "6s"}
    flags = f"--brokers={kafka.brokers}", f"--topic={topic.name}", f"--pool={topic.name}"
    relays = [Process.poolwatch("relay", *flags, "--timezone=UTC", env=env) for _ in range(2)]

    def shares():
        told = [r.output().rpartition(f"{topic.name}: ")[2].partition("\n")[0] for r in relays]
        return sorted(told) == ["0", "1"] and told

    with relays[0], relays[1]:
        told = wait_until(shares, "a partition for each")
        with Process(tool("rsyslogd"), "-n", "-iNONE", "-f", tmp_path / "conf"):
            wait_until(lambda: ends(topic), "the first job")
            number, first = topic.first_record()
            assert json.loads(first)["file"] == str(path)
            victim = relays[told.index(str(number))]
            victim.kill()
            with path.open("a") as log:
                log.write("...\n")
            wait_until(lambda: len(ends(topic)) == 2, "the second job")
            path.rename(f"{path}.old")
            path.write_text(event(3))
            wait_until(lambda: len(ends(topic)) == 3, "the job after the rotation")
    assert ends(topic) == [("1.0", 3), ("2.0", 3), ("3.0", 3)]
    assert {relay.returncode for relay in relays} == {0, -signal.SIGKILL}
