"""Runs poolwatch with the arguments, environment and files that the chart gives its pods."""

import json
import uuid
from base64 import b64decode
from urllib.error import HTTPError

import pytest

from scripts.devtools import free_port, http_get, pools
from tests.deploy.chart import render
from tests.deploy.kubelet import pod_process

PLUGIN = '''
from poolwatch.sdk import Finding, JobDetector, RunEnded


class EverEvicted(JobDetector):
    """A job was evicted."""

    wakes_on = {RunEnded}
    times: int = 1000

    def check(self, job):
        evicted = [run for run in job.runs if run.evicted]
        if len(evicted) >= self.times:
            yield Finding(summary="It was evicted.", count=len(evicted), evidence=evicted)
'''


def test_the_shipper_and_worker_find_an_eviction_loop_through_a_secured_kafka(kafka, tmp_path):
    security, port = kafka.security, free_port()
    objects = render(
        pool=f"chart-{uuid.uuid4().hex[:8]}",
        settings={
            "timezone": ["UTC"],
            "kafka": {"partitions": 2},
            "detectors": {"ever_evicted": {"times": 2}},
        },
        plugins={"ever_evicted.py": PLUGIN},
        kafka={
            "brokers": security.sasl_brokers,
            "securityProtocol": "SASL_SSL",
            "caSecret": "ca",
            "username": security.username,
            "passwordSecret": "login",
        },
        worker={"listenHost": "127.0.0.1", "port": port},
        shipper={"enabled": True, "existingClaim": "logs"},
    )
    generated = "watch-poolwatch-generated-token"
    token = b64decode(objects[f"Secret/{generated}"]["data"]["token"]).decode()
    secrets = {
        "ca": {"ca.crt": security.ca_file.read_text()},
        "login": {"password": security.password},
        generated: {"token": token},
    }
    claims = {"logs": pools.copy_logs("evict-preempt-expression", tmp_path / "logs")}
    deployment = objects["Deployment/watch-poolwatch-worker"]
    worker = pod_process(deployment, objects, tmp_path / "worker", secrets=secrets)
    shipper = pod_process(
        objects["StatefulSet/watch-poolwatch-shipper"],
        objects,
        tmp_path / "shipper",
        secrets=secrets,
        claims=claims,
    )
    [container] = deployment["spec"]["template"]["spec"]["containers"]
    url = f"http://127.0.0.1:{container['ports'][0]['containerPort']}"

    def causes():
        findings = json.loads(http_get(f"{url}/api/findings?state=all", token))["findings"]
        return {finding["detector"]: finding["cause"] for finding in findings}

    with worker:
        # The kubelet has no token.
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            route = url + container[probe]["httpGet"]["path"]
            worker.wait_until(
                lambda route=route: http_get(route) is not None, f"its {probe} passed"
            )
        with pytest.raises(HTTPError, match="401"):
            http_get(f"{url}/metrics")
        assert "poolwatch_" in http_get(f"{url}/metrics", token)

        with shipper:
            shipper.wait_until(
                lambda: causes().get("eviction_loop") == "preempt_policy", "the loop"
            )
            shipper.wait_until(lambda: "ever_evicted" in causes(), "the plugin's finding")

    assert (worker.returncode, shipper.returncode) == (0, 0)
    assert security.password not in worker.output() + shipper.output()
    assert list(tmp_path.glob("*/image/*")) == []
    assert list(tmp_path.glob("shipper/state/*"))
