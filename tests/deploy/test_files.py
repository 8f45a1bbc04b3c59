"""What can be checked of deploy/ with no container engine and no cluster."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support.collector import MAST_MONITOR
from tests.support.paths import ROOT
from tests.support.services import program

pytestmark = pytest.mark.services

DEPLOY = ROOT / "deploy"
SECRETS = {"MAST_TOKEN": "a", "GRAFANA_PASSWORD": "b", "POSTGRES_PASSWORD": "c"}


def output(name, *arguments, **env):
    done = subprocess.run([program(name), *arguments], env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("stack", ["single", "fleet"])
def test_compose_accepts_the_stack_and_every_mounted_file_exists(stack):
    config = output("docker-compose", "-f", DEPLOY / f"compose/{stack}.yml", "config", "--format=json", **SECRETS)
    services = json.loads(config)["services"]
    assert {"prometheus", "alertmanager", "grafana"} < services.keys()
    mounts = [one["source"] for service in services.values() for one in service.get("volumes", ()) if "bind" in one]
    assert mounts
    assert [source for source in mounts if not Path(source).exists()] == []
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", ())} == {"127.0.0.1"}


def test_prometheus_and_alertmanager_accept_their_files(tmp_path):
    (tmp_path / "mast_token").write_text("a")
    config = (DEPLOY / "compose/prometheus.yml").read_text().replace("/run/secrets", str(tmp_path))
    (tmp_path / "prometheus.yml").write_text(config.replace("/etc/prometheus", str(ROOT / "dashboards/prometheus")))
    assert "1 rule files found" in output("promtool", "check", "config", tmp_path / "prometheus.yml")
    assert "1 receivers" in output("amtool", "check-config", DEPLOY / "compose/alertmanager.yml")


@pytest.mark.parametrize(("overlay", "deployments"), [("single", 1), ("fleet", 2)])
def test_kustomize_builds_valid_resources_whose_services_find_their_pods(overlay, deployments):
    import kubernetes_validate  # the quick tests collect this file without it

    resources = list(yaml.safe_load_all(output("kubectl", "kustomize", DEPLOY / "kubernetes" / overlay)))
    released = {one["kind"] for one in resources if "release" in one["metadata"].get("labels", {})}
    assert released == {"ServiceMonitor", "PrometheusRule"}
    for resource in resources:
        if resource["apiVersion"] in ("v1", "apps/v1", "policy/v1"):
            kubernetes_validate.validate(resource, kubernetes_validate.latest_version(), strict=True)
    pods = [one["spec"]["template"]["metadata"]["labels"] for one in resources if one["kind"] == "Deployment"]
    selectors = [one["spec"]["selector"] for one in resources if one["kind"] == "Service"]
    assert [sum(selector.items() <= pod.items() for pod in pods) for selector in selectors] == [1, deployments]


def test_a_database_outage_takes_no_receiver_out_of_its_service():
    receiver = yaml.safe_load(output("kubectl", "kustomize", DEPLOY / "kubernetes/fleet/receiver"))
    [container] = receiver["spec"]["template"]["spec"]["containers"]
    paths = [container[probe]["httpGet"]["path"] for probe in ("startupProbe", "readinessProbe", "livenessProbe")]
    assert paths == ["/readyz", "/healthz", "/healthz"]


def test_systemd_accepts_the_unit(tmp_path):
    unit = tmp_path / "mast-monitor.service"
    unit.write_text(re.sub(r"(?<=ExecStart=)\S+", MAST_MONITOR, (DEPLOY / unit.name).read_text()))
    done = subprocess.run([program("systemd-analyze"), "verify", unit], capture_output=True, text=True)
    assert (done.returncode, [line for line in done.stderr.splitlines() if unit.name in line]) == (0, [])


def test_the_otel_collectors_pipelines_name_only_parts_that_it_defines():
    config = yaml.safe_load((DEPLOY / "otel-collector.yml").read_text())
    assert [name.partition("/")[0] for name in config["exporters"]] == ["otlp_http"]
    for kind in ("processors", "exporters"):
        assert {name for pipeline in config["service"]["pipelines"].values() for name in pipeline[kind]} == {
            *config[kind]
        }
