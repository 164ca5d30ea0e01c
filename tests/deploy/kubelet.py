"""Runs a rendered pod as a plain process, with its volumes laid out under a folder."""

import re

from scripts.devtools import Process

_FIELDS = {"status.podIP": "127.0.0.1", "spec.nodeName": "node1.example.org"}


def pod_process(workload, objects, root, *, secrets, claims=None):
    """Arguments, environment and files are the chart's own; only the mount points move.

    `secrets` maps a Secret's name to its keys and texts, and `claims` a claim's name to a folder.
    """
    spec = workload["spec"]["template"]["spec"]
    [container] = spec["containers"]
    volumes = {volume["name"]: volume for volume in spec["volumes"]}
    for claim in workload["spec"].get("volumeClaimTemplates", []):
        volumes[claim["metadata"]["name"]] = {"emptyDir": {}}

    root.mkdir()
    folders = {}
    for mount in container["volumeMounts"]:
        volume = volumes[mount["name"]]
        folder = root / mount["name"]
        if "persistentVolumeClaim" in volume:
            folder = claims[volume["persistentVolumeClaim"]["claimName"]]
        else:
            _project(_files(volume, objects, secrets), folder)
        folders[mount["mountPath"]] = folder

    env = {}
    mount_point = re.compile(f"(?:^|(?<==))({'|'.join(map(re.escape, folders))})(?=/|$)")

    def resolve(text):
        moved = mount_point.sub(lambda found: str(folders[found[1]]), text)
        return re.sub(r"\$\((\w+)\)", lambda found: env[found[1]], moved)

    for variable in container["env"]:
        if "valueFrom" in variable:
            env[variable["name"]] = _FIELDS[variable["valueFrom"]["fieldRef"]["fieldPath"]]
        else:
            env[variable["name"]] = resolve(variable["value"])
    # The rest of the file system is read-only in a pod, so nothing may appear here.
    (image := root / "image").mkdir()
    env |= {"HOME": str(folders["/var/lib/poolwatch"]), "TMPDIR": str(folders["/tmp"])}
    return Process.poolwatch(*map(resolve, container["args"]), env=env, cwd=image)


def _files(volume, objects, secrets):
    if "emptyDir" in volume:
        return {}
    if source := volume.get("configMap"):
        data = objects[f"ConfigMap/{source['name']}"]["data"]
        return {item["path"]: data[item["key"]] for item in source["items"]}
    return {
        item["path"]: secrets[source["secret"]["name"]][item["key"]]
        for source in volume["projected"]["sources"]
        for item in source["secret"]["items"]
    }


def _project(files, folder):
    """As the kubelet writes them: in a hidden folder, with links to it."""
    folder.mkdir()
    for path, text in files.items():
        file = folder / "..data" / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    for name in {path.split("/")[0] for path in files}:
        (folder / name).symlink_to(f"..data/{name}")
