"""The topic of findings, on a real broker."""

import json
import re
import sys
from contextlib import closing

import jsonschema
from kafka import KafkaProducer

from poolwatch.broker.topics import findings_partition
from poolwatch.model.routing import partition_of
from poolwatch.settings.schema import Settings
from poolwatch.web.client import Client
from scripts.devtools import ROOT, Process, http_get, wait_until
from scripts.faults.published import last_values, records, topic_differences
from tests.monitoring.trouble import crashes
from tests.support.logs import Logs

MACHINES = [f"{name}.example.org" for name in ("gpu1", "old", "new")]
DOCS = ROOT / "docs/findings-topic.md"


def test_the_topic_follows_the_api_through_silences_restarts_and_stray_records(pool):
    logs = Logs(pool.folder / "logs")
    crashes(dict.fromkeys(MACHINES, 0))(logs)
    pool.logs, brokers, topic = logs.write(), pool.kafka.brokers, pool.topics.findings
    client = Client(pool.address, Settings())

    def listed():
        return json.loads(http_get(f"http://{pool.address}/api/findings?state=all"))["findings"]

    def wait_for(*states):
        def agree():
            api = listed()
            said = {
                f["subject"]["machine"]: "silenced" if f["silenced"] else f["state"] for f in api
            }
            wanted = dict(zip(MACHINES, states, strict=False))
            return said == wanted and not topic_differences(api, last_values(brokers, topic))

        worker.wait_until(agree, f"the API and the topic to say {states}")

    with pool.worker(kafka_session_timeout="6s") as worker:
        with pool.shipper("--once") as shipper:
            assert shipper.wait() == 0
        wait_for("open", "open", "open")
        found = {f["subject"]["machine"]: f for f in last_values(brokers, topic).values()}
        schema = json.loads((ROOT / "schemas/finding.v1.json").read_text())
        jsonschema.validate(found[MACHINES[0]], schema)

        client.post(dict, "retired", body={"machine": "old"})
        client.post(dict, "silences", body={"machine": "gpu*", "for": "4s", "reason": "Rebuilt."})
        wait_for("silenced", "resolved", "open")
        wait_for("open", "resolved", "open")
        assert pool.metric("unpublished_findings") == 0

        (code,) = re.findall(r"```python\n(.*?)```", DOCS.read_text(), re.S)
        assert len(code.splitlines()) <= 10
        with Process(sys.executable, "-c", code.replace("default", pool.name), brokers) as consumer:
            old, new = (found[machine] for machine in MACHINES[1:])
            lines = f"close {old['id']}\n", f"open {new['id']} {new['summary']}\n"
            consumer.wait_until(lambda: all(x in consumer.output() for x in lines), "its lines")

        # As from a worker that was frozen: an outdated record, and one of a withdrawn finding.
        before = len(list(records(brokers, topic)))
        number = findings_partition(("slots", partition_of(MACHINES[1], 2)), 2)
        with closing(KafkaProducer(bootstrap_servers=brokers)) as producer:
            for name in old["id"], "withdrawn":
                producer.send(
                    topic, json.dumps(old).encode(), name.encode(), partition=number
                ).get()
        wait_for("open", "resolved", "open")
        worker.kill()
        worker.start()
        worker.wait_until(lambda: len(listed()) == 3, "its recovery")
        client.post(dict, "retired", body={"machine": "gpu1"})
        wait_for("resolved", "resolved", "open")
        assert len(list(records(brokers, topic))) == before + 5, "a restart sends nothing again"

        assert worker.stop() == 0
        with pool.admin() as admin:
            admin.delete_topics([topic])
            wait_until(lambda: topic not in admin.list_topics(), "the topic's deletion")
        worker.start()
        worker.wait_until(lambda: len(listed()) == 3, "its recovery")
        wait_for("resolved", "resolved", "open")

    (config := pool.folder / "off.toml").write_text("[detectors.crash_loop]\nenabled = false\n")
    with pool.worker(config=config) as worker:
        wait_for()
