"""The chart against a real API server, which refuses much that `helm template` lets by."""

import pytest

from tests.deploy.chart import HelmError, everything, helm
from tests.deploy.cluster import Refused, running_cluster

pytestmark = pytest.mark.xdist_group("kubernetes")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        for kind in ("ServiceMonitor", "PrometheusRule"):
            cluster.define("monitoring.coreos.com", kind)
        yield cluster


class Release:
    def __init__(self, cluster, profile, values, name="watch"):
        self.cluster, self.name = cluster, name
        self.namespace = cluster.namespace(profile)
        self.helm("install", values)

    def helm(self, command, values):
        arguments = (command, self.name, f"--namespace={self.namespace}")
        helm(*arguments, values=values, kubeconfig=self.cluster.kubeconfig)

    def all(self, plural, api="apis/apps/v1"):
        return self.cluster.get(f"/{api}/namespaces/{self.namespace}/{plural}")["items"]

    def only(self, plural, api="apis/apps/v1"):
        [item] = self.all(plural, api)
        return item


def selects(selector, item):
    return selector.items() <= item["metadata"]["labels"].items()


def test_defaults_install_and_upgrade_to_everything_under_the_restricted_profile(cluster):
    release = Release(cluster, "restricted", {})
    cluster.admit_pod_of(release.only("deployments"))
    assert release.all("statefulsets") == release.all("daemonsets") == []

    release.helm("upgrade", everything(existingClaim="condor-logs"))
    worker = cluster.admit_pod_of(release.only("deployments"))
    shipper = cluster.admit_pod_of(release.only("statefulsets"))

    service = release.only("services", "api/v1")
    budget = release.only("poddisruptionbudgets", "apis/policy/v1")
    for selector in (service["spec"]["selector"], budget["spec"]["selector"]["matchLabels"]):
        assert selects(selector, worker)
        assert not selects(selector, shipper)
    monitor = release.only("servicemonitors", "apis/monitoring.coreos.com/v1")
    assert selects(monitor["spec"]["selector"]["matchLabels"], service)
    assert selects({"release": "monitoring"}, monitor)
    assert service["metadata"]["labels"][monitor["spec"]["jobLabel"]] == "poolwatch"


def test_relays_install_under_the_restricted_profile(cluster):
    values = {"relay": {"topic": "condor-lines"}, "settings": {"timezone": ["UTC"]}}
    release = Release(cluster, "restricted", values)
    relay, _ = map(cluster.admit_pod_of, release.all("deployments"))
    assert "--topic=condor-lines" in relay["spec"]["containers"][0]["args"]
    assert not selects(release.only("services", "api/v1")["spec"]["selector"], relay)


def test_an_upgrade_keeps_the_token_and_each_install_has_its_own(cluster):
    def token(release):
        secrets = release.all("secrets", "api/v1")
        [token] = [item["data"]["token"] for item in secrets if item["type"] == "Opaque"]
        return token

    release = Release(cluster, "restricted", {})
    first = token(release)
    release.helm("upgrade", {"pool": "campus"})
    assert token(release) == first != token(Release(cluster, "restricted", {}))


def test_pods_roll_when_settings_or_plugins_change_and_only_then(cluster):
    values = everything(existingClaim="condor-logs")
    release = Release(cluster, "restricted", values)

    def rolls(**changes):
        before = [release.only(kind)["spec"]["template"] for kind in kinds]
        values.update(changes)
        release.helm("upgrade", values)
        after = [release.only(kind)["spec"]["template"] for kind in kinds]
        return [old != new for old, new in zip(before, after, strict=True)]

    kinds = ("deployments", "statefulsets")
    assert rolls(settings={"timezone": ["Europe/Zurich"]}) == [True, True]
    assert rolls(plugins={"site.py": "# Edited.\n"}) == [True, True]
    assert rolls(worker=values["worker"] | {"replicas": 4}) == [False, False]
    assert release.only("deployments")["spec"]["replicas"] == 4


@pytest.mark.parametrize("profile", ["privileged", "restricted"])
def test_a_shipper_on_each_node_needs_a_privileged_namespace(cluster, profile):
    release = Release(cluster, profile, everything(hostPath="/var/log/condor"), name="n" * 53)
    shippers = release.only("daemonsets")
    if profile == "privileged":
        assert (
            "--host=$(NODE_NAME)" in cluster.admit_pod_of(shippers)["spec"]["containers"][0]["args"]
        )
    else:
        with pytest.raises(Refused, match="violates PodSecurity"):
            cluster.admit_pod_of(shippers)


def test_the_api_server_checks_what_the_schema_leaves_to_it(cluster):
    with pytest.raises(HelmError, match="runAsUsr"):
        Release(cluster, "restricted", {"securityContext": {"runAsUsr": 1}})
