"""What one worker is told holds on all of them."""

import json

import pytest
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ResourcePattern, ResourceType

from poolwatch.model.errors import UserError
from poolwatch.settings.schema import Settings
from poolwatch.web.client import Client
from scripts.devtools import Kafka, free_port, http_get
from tests.monitoring.trouble import crashes
from tests.support.logs import Logs
from tests.worker.pool import Pool
from tests.worker.records import start_of
from tests.worker.test_replication import WITH_ACLS, allow_only

MACHINES = [f"{name}.example.org" for name in ("gpu1", "gpu2", "gpu3", "gpu4", "old", "new")]


def states(address, token=""):
    report = json.loads(http_get(f"http://{address}/api/findings?state=all", token))
    return not report["missing_partitions"] and {
        f["subject"]["machine"]: "silenced" if f["silenced"] else f["state"]
        for f in report["findings"]
    }


def test_a_silence_made_on_one_worker_holds_on_another_after_both_restart(pool):
    logs = Logs(pool.folder / "logs")
    crashes(dict.fromkeys(MACHINES, 0))(logs)
    pool.logs = logs.write()
    addresses = pool.address, f"127.0.0.1:{free_port()}"
    expected = dict.fromkeys(MACHINES[:4], "silenced") | dict(
        zip(MACHINES[4:], ("resolved", "open"), strict=True)
    )

    def all_say(wanted):
        for address in addresses:
            one.wait_until(lambda at=address: states(at) == wanted, f"{address} to say {wanted}")

    with pool.worker() as one, pool.worker(listen=addresses[1]) as other:
        with pool.shipper("--once") as shipper:
            assert shipper.wait() == 0
        all_say(dict.fromkeys(MACHINES, "open"))
        first, second = (Client(address, Settings()) for address in addresses)
        silence = {"machine": "gpu*", "for": "2d", "reason": "Being rebuilt."}
        first.post(dict, "silences", body=silence)
        removed = first.post(dict, "silences", body=silence | {"machine": "new"})
        first.delete(dict, "silences", removed["id"])
        second.post(dict, "retired", body={"machine": "old"})
        pool.produce(b"not a silence", partition=0, topic=pool.topics.silences)
        all_say(expected)
        assert (one.stop(), other.stop()) == (0, 0)
        other.start()
        # Alone, it has the partitions that the first one had.
        other.wait_until(lambda: states(addresses[1]), "its recovery")
        assert states(addresses[1]) == expected
        one.start()
        all_say(expected)


def test_a_worker_that_may_not_create_the_topic_goes_on_and_says_what_is_missing(tmp_path):
    with Kafka(properties=WITH_ACLS) as kafka:
        pool = Pool(kafka, tmp_path)
        pool.create_topics()
        allow_only(pool, "READ", "WRITE", "DELETE", "DESCRIBE_CONFIGS")
        cluster = ResourcePattern(ResourceType.CLUSTER, "kafka-cluster")
        with pool.admin() as admin:
            acls = [
                ACL("User:*", "*", ACLOperation.ALL, ACLPermissionType.ALLOW, cluster),
                ACL("User:*", "*", ACLOperation.CREATE, ACLPermissionType.DENY, cluster),
            ]
            assert not admin.create_acls(acls)["failed"]
        client, silence = (
            Client(pool.address, Settings()),
            {"machine": "a", "for": 60, "reason": "r"},
        )
        with pool.worker() as worker:
            pool.produce(start_of(1))
            pool.wait_for_runs(worker, 1)
            missing = f"denies this user the topic {pool.topics.silences}; create it"
            assert missing in client.get(dict, "silences")["problem"]
            assert missing in worker.output()
            no_findings = f"denies this user the topic {pool.topics.findings}; create it with 5"
            worker.wait_until(lambda: no_findings in worker.output(), "that")
            with pytest.raises(UserError, match=missing):
                client.post(dict, "silences", body=silence)
            allow_only(pool, "CREATE")
            worker.wait_until(lambda: not client.get(dict, "silences")["problem"], "the topic")
            added = client.post(dict, "silences", body=silence)
            assert client.get(dict, "silences")["silences"] == [added]
