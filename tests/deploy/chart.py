"""Runs Helm on the chart."""

import json
import os
import subprocess

import yaml

from scripts.devtools import ROOT, tool

CHART = ROOT / "deploy/helm/poolwatch"
BROKERS = {"brokers": "kafka.example.org:9092"}


class HelmError(Exception):
    pass


def helm(*arguments, values, kubeconfig=os.devnull):
    # Never the developer's own cluster.
    env = {k: v for k, v in os.environ.items() if not k.startswith(("HELM_", "KUBE"))}
    env |= {"KUBECONFIG": str(kubeconfig), "KUBECACHEDIR": str(ROOT / ".cache/kube")}
    result = subprocess.run(
        [tool("helm"), *arguments, CHART, "--values=-"],
        input=json.dumps({"kafka": BROKERS} | values),
        env=env,
        capture_output=True,
        text=True,
    )
    if result.returncode:
        raise HelmError(result.stdout + result.stderr)
    return result.stdout


def render(**values):
    """The objects of a release named `watch`, by `Kind/name`."""
    documents = filter(None, yaml.safe_load_all(helm("template", "watch", values=values)))
    return {f"{item['kind']}/{item['metadata']['name']}": item for item in documents}


def everything(**shipper):
    """Values that turn on every option."""
    placement = {
        "extraEnv": [{"name": "POOLWATCH_PROFILE", "value": "opportunistic"}],
        "podAnnotations": {"example.org/owner": "htc"},
        "podLabels": {"team": "htc"},
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "tolerations": [{"key": "condor", "operator": "Exists"}],
    }
    spread = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "ScheduleAnyway"}
    return {
        "pool": "campus",
        "imagePullSecrets": [{"name": "registry"}],
        "settings": {"timezone": ["UTC"], "kafka": {"partitions": 4}},
        "plugins": {"site.py": "# No detectors yet.\n"},
        "kafka": BROKERS
        | {
            "securityProtocol": "SASL_SSL",
            "caSecret": "kafka-ca",
            "clientSecret": "kafka-client",
            "username": "poolwatch",
            "passwordSecret": "kafka-login",
        },
        "api": {"tokenSecret": "api"},
        "worker": placement | {"topologySpreadConstraints": [spread]},
        "shipper": placement | {"enabled": True} | shipper,
        "serviceMonitor": {"enabled": True, "labels": {"release": "monitoring"}},
        "prometheusRule": {"enabled": True, "labels": {"release": "monitoring"}},
        "dashboards": {"enabled": True},
    }
