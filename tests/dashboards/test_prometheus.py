"""The rules and the panels on real Prometheus and Alertmanager."""

import json
import math
import re
import subprocess
import time
from functools import partial
from string import Template

import pytest

from dashboards.promql import events
from dashboards.records import records
from dashboards.settings import DashboardSettings
from tests.support.collector import MAST_MONITOR, Collector, eventually
from tests.support.judge import ScriptedJudge, flags
from tests.support.monitoring import Alertmanager, Prometheus
from tests.support.paths import ROOT
from tests.support.runs import healthy, looping, trace_id
from tests.support.services import program

pytestmark = pytest.mark.services

FOLDER = ROOT / "dashboards"
RULES = FOLDER / "prometheus/rules.yml"
PLACEHOLDER = re.compile(r"\nor on \(\) label_replace\(vector\(0\)[^)]*\)")
VARIABLES = {"window": 900, "__range_s": 21_600, "__rate_interval": "1m"}


def promtool(*arguments, text=None):
    done = subprocess.run([program("promtool"), *arguments], input=text, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.timeout(900)
def test_each_alert_fires_and_stays_quiet_when_it_should():
    promtool("check", "rules", RULES)
    promtool("test", "rules", FOLDER / "prometheus/rules.test.yml")


def test_a_new_services_first_loop_ends_in_a_webhook_call_and_a_restart_in_none(tmp_path, collector, inbox):
    with (
        Alertmanager(tmp_path / "alertmanager", inbox.url) as alertmanager,
        Prometheus(tmp_path / "prometheus", [collector], RULES, alertmanager) as prometheus,
    ):
        collector.send(healthy("fine", "calm"))
        collector.wait_for(trace_id("fine"))
        prometheus.wait_for_scrape()
        collector.stop()
        collector.start()
        prometheus.wait_for_scrape()

        collector.send(looping("loop", "R&D shop")[:-1])
        (alert,) = eventually(lambda: inbox.posts)[0].json["alerts"]
        assert alert["labels"] == {"alertname": "MastRunLooping", "service": "R&D shop", "severity": "warning"}
        assert collector.run(trace_id("loop"))["status"] == "running"
        page = collector.http.get(alert["annotations"]["runs_url"].removeprefix("http://localhost:4318")).text
        assert (trace_id("loop") in page, trace_id("fine") in page) == (True, False)
        fired = prometheus.query('count_over_time(ALERTS{alertstate="firing"}[1h])')
        assert [labels["alertname"] for labels, _ in fired] == ["MastRunLooping"]

        assert not prometheus.query("increase(mast_findings_total[1h]) > 0")
        assert prometheus.query(events("mast_findings_total", "service", 3600)) == [({"service": "R&D shop"}, 1)]
        window = {"start": time.time() - 600, "end": time.time() + 1}
        (series,) = prometheus.api("query_exemplars", query=events("mast_findings_total", "mode", 900), **window)
        assert series["exemplars"][0]["labels"]["run_id"] == trace_id("loop")
        promtool("check", "metrics", text=re.sub(r"(?m)^.*_created.*\n", "", collector.http.get("/metrics").text))


def panel_queries(service):
    for path in sorted(FOLDER.glob("grafana/dashboards/*.json")):
        for panel in json.loads(path.read_text())["panels"]:
            for target in panel.get("targets", []):
                expression = Template(target["expr"]).substitute(VARIABLES, service=service)
                yield f"{path.stem}: {panel['title']} {target['refId']}", expression, target


def has_data(prometheus, expression, target):
    """Asks as Grafana would, and checks that the legend's labels are there and the replica's is not."""
    if target.get("instant"):
        series = [(labels, [value]) for labels, value in prometheus.query(expression)]
    else:
        span = {"start": time.time() - 10, "end": time.time(), "step": 2}
        found = prometheus.api("query_range", query=expression, **span)["result"]
        series = [(one["metric"], [float(value) for _, value in one["values"]]) for one in found]
    legend = re.findall(r"\{\{(\w+)\}\}", target["legendFormat"])
    assert all("instance" not in labels and set(legend[:1]) <= labels.keys() for labels, _ in series)
    return any(math.isfinite(value) for _, some in series for value in some)


def test_every_panel_has_data_from_the_demo(tmp_path, collector):
    with Prometheus(tmp_path / "prometheus", [collector], RULES) as prometheus:
        subprocess.run([MAST_MONITOR, "demo", "--to", collector.url], check=True, capture_output=True)
        for _ in range(3):
            prometheus.wait_for_scrape()
        service = collector.runs(mode="1.3")[0]["service"]
        assert service in prometheus.api("label/service/values", **{"match[]": "mast_runs_active"})
        assert [name for name, *query in panel_queries(service) if not has_data(prometheus, *query)] == []

        panels = {name: expression for name, expression, _ in panel_queries(service)}
        runs = collector.runs()
        flagged = [run for run in runs if any(finding["severity"] != "info" for finding in run["findings"])]
        assert prometheus.query(panels["overview: Flagged A"]) == [({}, len(flagged) / len(runs))]
        for expression in records(DashboardSettings()).values():
            assert all("instance" not in labels for labels, _ in prometheus.query(expression))


def test_panels_with_a_placeholder_show_real_series_once_there_are_some(tmp_path, inbox):
    rates = {"judge_rate": 1, "judge_flagged_rate": 1, "webhook_url": inbox.url}
    with (
        ScriptedJudge(flags("It is in Lyon.")) as judge,
        Collector(tmp_path / "data", **judge.settings, **rates) as collector,
        Prometheus(tmp_path / "prometheus", [collector], RULES) as prometheus,
    ):
        loop = looping("loop")
        loop[-2].attributes |= {"gen_ai.request.model": "gpt-4o", "gen_ai.usage.input_tokens": 1000}
        collector.send(loop)
        assert collector.http.post("/v1/traces", json="not OTLP").status_code == 400
        checked = 0
        for _, expression, target in panel_queries("shop"):
            real = PLACEHOLDER.sub("", expression)
            if real != expression and "mast_detector_errors" not in real:
                checked += eventually(partial(has_data, prometheus, real, target))
        assert checked > 5
