"""What can be checked of the Dockerfile and the Compose file with no container engine."""

import json
import os
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
import yaml

from poolwatch.cli.main import poolwatch
from poolwatch.settings.load import load_settings
from poolwatch.web.access import Access
from scripts.devtools import ROOT, ToolError, tool
from scripts.devtools.cache import run

COMPOSE = ROOT / "deploy/compose"
HOST = {"CONDOR_HOSTNAME": "cm.example.org", "CONDOR_TIMEZONE": "America/Chicago"}


def compose_config(variables):
    env = {"PATH": os.environ["PATH"], "DOCKER_CONFIG": str(ROOT / ".cache/docker")} | variables
    return json.loads(run(tool("docker-compose"), "config", "--format=json", cwd=COMPOSE, env=env))


@pytest.fixture(scope="module")
def services():
    return compose_config(HOST)["services"]


def mounts(service):
    volumes = service.get("volumes", [])
    return {item["target"]: Path(item["source"]) for item in volumes if item["type"] == "bind"}


def test_what_the_dockerfile_copies_builds_the_whole_package(tmp_path):
    allowed = (ROOT / ".dockerignore").read_text().split()
    for line in (ROOT / "Dockerfile").read_text().splitlines():
        if line.startswith("COPY ") and "--from" not in line:
            *sources, target = line.split()[1:]
            for source in sources:
                assert f"!{source}" in allowed
                copy = shutil.copytree if (ROOT / source).is_dir() else shutil.copy
                copy(ROOT / source, tmp_path / target)

    def wheel_contents(project):
        build = (sys.executable, "-m", "hatchling", "build", "--target=wheel")
        into = tmp_path / f"wheel-{project.name}"
        run(*build, f"--directory={into}", cwd=project)
        [wheel] = into.iterdir()
        return set(zipfile.ZipFile(wheel).namelist())

    assert wheel_contents(tmp_path) == wheel_contents(ROOT)


def test_compose_asks_for_the_zone_of_the_logs():
    with pytest.raises(ToolError, match="give the zone of the logs"):
        compose_config({"CONDOR_HOSTNAME": "cm.example.org"})


def test_ports_are_published_on_loopback_only(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port.get("host_ip") for port in ports} == {"127.0.0.1"}


def test_mounted_files_exist(services):
    sources = {source for service in services.values() for source in mounts(service).values()}
    assert [s for s in sources - {Path("/var/log/condor")} if not s.exists()] == []


@pytest.mark.parametrize("name", ["worker", "shipper"])
def test_poolwatch_takes_the_flags_and_settings(services, name):
    command, *arguments = services[name]["command"]
    flags = {argument.split("=")[0] for argument in arguments if argument.startswith("--")}
    assert flags <= {
        flag for option in poolwatch.get_command(None, command).params for flag in option.opts
    }
    assert load_settings(mounts(services[name])["/etc/poolwatch/poolwatch.toml"]).pool == "default"


def test_the_worker_starts_and_answers_only_to_the_names_that_compose_uses(services, monkeypatch):
    for name, value in services["worker"]["environment"].items():
        monkeypatch.setenv(name, value)
    command, *arguments = services["worker"]["command"]
    flags = poolwatch.get_command(None, command).make_context(command, arguments).params
    del flags["config"]
    access = Access(load_settings(**flags))
    assert all(map(access.answers_to, ["worker:9680", "localhost:9680", "127.0.0.1:9680"]))
    assert not access.answers_to("evil.example.org:9680")


def test_prometheus_takes_its_configuration_and_finds_the_rules(services, tmp_path):
    for target, source in mounts(services["prometheus"]).items():
        (tmp_path / Path(target).relative_to("/etc/prometheus")).symlink_to(source)
    report = run(tool("promtool"), "check", "config", tmp_path / "prometheus.yml")
    assert "rules found" in report


def test_grafana_finds_the_dashboards_and_prometheus(services):
    mounted = mounts(services["grafana"])

    def provisioned(folder, key):
        files = (mounted["/etc/grafana/provisioning"] / folder).glob("*.y*ml")
        [item] = [item for file in files for item in yaml.safe_load(file.read_text())[key]]
        return item

    folder = provisioned("dashboards", "providers")["options"]["path"]
    assert list(mounted[folder].glob("*.json"))
    assert provisioned("datasources", "datasources")["url"] == "http://prometheus:9090"
