"""A bare Kubernetes API server on loopback. It stores and checks objects, but runs no pods."""

import json
import secrets
import ssl
from contextlib import contextmanager
from http.client import HTTPSConnection

from scripts.devtools import Process, free_port, http_get, tool, wait_until
from scripts.devtools.certificates import Authority


class Refused(Exception):
    pass


class Cluster:
    def __init__(self, folder, port, token, ca_file):
        self._port, self._token = port, token
        self._tls = ssl.create_default_context(cafile=ca_file)
        server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(ca_file)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self.kubeconfig = folder / "kubeconfig"
        self.kubeconfig.touch(0o600)
        self.kubeconfig.write_text(json.dumps(config))

    def get(self, path):
        return json.loads(self._call("GET", path))

    def create(self, path, body):
        return json.loads(self._call("POST", f"{path}?fieldValidation=Strict", json.dumps(body)))

    def is_ready(self):
        try:
            return self._call("GET", "/readyz") == b"ok"
        except Refused:
            return False

    def namespace(self, profile):
        """A new namespace that enforces that Pod Security profile."""
        labels = {"pod-security.kubernetes.io/enforce": profile}
        metadata = {"generateName": "test-", "labels": labels}
        return self.create("/api/v1/namespaces", {"metadata": metadata})["metadata"]["name"]

    def admit_pod_of(self, workload):
        """Creates one pod as the workload's controller would. Pod Security judges only pods."""
        template = workload["spec"]["template"]
        claims = [
            {"name": claim["metadata"]["name"], "persistentVolumeClaim": {"claimName": "claim-0"}}
            for claim in workload["spec"].get("volumeClaimTemplates", [])
        ]
        pod = {
            "metadata": template["metadata"] | {"generateName": "pod-"},
            "spec": template["spec"] | {"volumes": template["spec"]["volumes"] + claims},
        }
        return self.create(f"/api/v1/namespaces/{workload['metadata']['namespace']}/pods", pod)

    def define(self, group, kind):
        """A custom resource that takes any fields."""
        plural = f"{kind.lower()}s"
        anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        version = {"name": "v1", "served": True, "storage": True}
        spec = {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [version | {"schema": {"openAPIV3Schema": anything}}],
        }
        self.create(
            "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
            {"metadata": {"name": f"{plural}.{group}"}, "spec": spec},
        )

        def is_served():
            try:
                return any(r["kind"] == kind for r in self.get(f"/apis/{group}/v1")["resources"])
            except Refused:
                return False

        wait_until(is_served, f"the API server to serve {kind}")

    def _call(self, method, path, body=None):
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        connection = HTTPSConnection("127.0.0.1", self._port, context=self._tls, timeout=60)
        try:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            content = response.read()
        finally:
            connection.close()
        if response.status >= 300:
            raise Refused(f"{response.status}: {content.decode()}")
        return content


@contextmanager
def running_cluster(folder):
    store, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    etcd = Process(
        tool("etcd"),
        f"--data-dir={folder}/etcd",
        f"--listen-client-urls={store}",
        f"--advertise-client-urls={store}",
        f"--listen-peer-urls={peer}",
        f"--initial-advertise-peer-urls={peer}",
        f"--initial-cluster=default={peer}",
    )
    authority = Authority(folder)
    identity = authority.issue("apiserver")
    port, token = free_port(), secrets.token_hex(16)
    (folder / "tokens").write_text(f"{token},admin,1,system:masters\n")
    server = Process(
        tool("kube-apiserver"),
        f"--etcd-servers={store}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",  # The default refuses a loopback address.
        f"--secure-port={port}",
        f"--tls-cert-file={identity.cert_file}",
        f"--tls-private-key-file={identity.key_file}",
        f"--token-auth-file={folder}/tokens",
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://127.0.0.1",
        f"--service-account-key-file={identity.cert_file}",
        f"--service-account-signing-key-file={identity.key_file}",
        "--service-cluster-ip-range=192.0.2.0/24",
    )
    cluster = Cluster(folder, port, token, authority.ca_file)
    with etcd:
        etcd.wait_until(lambda: "true" in http_get(f"{store}/health"), "etcd's start")
        with server:
            server.wait_until(cluster.is_ready, "the API server's start")
            yield cluster
            server.kill()  # A clean stop is slow, and nothing is kept.
