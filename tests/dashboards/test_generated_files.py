import copy
import json
import re

import jsonschema
import pytest
import typer
import yaml

from dashboards.__main__ import generate
from dashboards.files import generated_files
from dashboards.rule_files import alert_groups, prometheus_rules
from dashboards.settings import DashboardSettings
from tests.support.grafana_schema import dashboard_schema, panel_schema
from tests.support.paths import ROOT

FOLDER = ROOT / "dashboards"
BOARDS = {path.stem: json.loads(path.read_text()) for path in sorted(FOLDER.glob("grafana/dashboards/*.json"))}
RUNBOOKS = (ROOT / "collector/mast_collector/web/pages/runbooks.md").read_text()
ALERTS = [alert.name for group in alert_groups(DashboardSettings()).values() for alert in group]
DOCS = (FOLDER.parent / "docs/alerts.md").read_text()


def load(name):
    return yaml.load((FOLDER / name).read_text(), yaml.CSafeLoader)


def test_the_committed_files_are_fresh():
    files = generated_files(DashboardSettings())
    stale = [name for name, text in files.items() if (FOLDER / name).read_text(encoding="utf-8") != text]
    assert not stale, "run `python -m dashboards`"


def test_every_alert_has_a_firing_test_a_quiet_test_a_runbook_and_a_row_in_the_docs():
    checks = [check for test in load("prometheus/rules.test.yml")["tests"] for check in test.get("alert_rule_test", [])]
    outcomes = {(check["alertname"], bool(check["exp_alerts"])) for check in checks}
    assert outcomes == {(name, fires) for name in ALERTS for fires in (True, False)}
    runbooks = dict(re.findall(r"^## (Mast\w+)\n(.*?)(?=^## |\Z)", RUNBOOKS, re.M | re.S))
    assert list(runbooks) == re.findall(r"^\| \[(Mast\w+)\]", DOCS, re.M) == ALERTS
    assert all("**Tactical.**" in text and "**Structural.**" in text for text in runbooks.values())


def test_the_docs_give_every_setting_with_its_default():
    documented = dict(re.findall(r"^\| `([a-z_]+)` \| `?([^|`]*)`? ?\|", DOCS, re.M))
    for name, field in DashboardSettings.model_fields.items():
        assert documented[name].strip() == str(getattr(field.default, "pattern", field.default) or ""), name


def test_all_three_formats_hold_the_same_alerts():
    prometheus = load("prometheus/rules.yml")
    assert load("kubernetes/prometheus-rule.yml")["spec"] == prometheus
    rules = [rule for group in prometheus["groups"] for rule in group["rules"] if "alert" in rule]
    grafana = [
        rule for group in load("grafana/provisioning/alerting/mast-monitor.yml")["groups"] for rule in group["rules"]
    ]
    assert [(rule["title"], rule["data"][0]["model"]["expr"], rule["for"]) for rule in grafana] == [
        (rule["alert"], rule["expr"], rule.get("for", "0s")) for rule in rules
    ]
    assert len({rule["uid"] for rule in grafana if len(rule["uid"]) <= 40}) == len(rules)


def validate(board):
    jsonschema.Draft202012Validator(dashboard_schema()).validate(board)
    for panel in board["panels"]:
        if panel["type"] != "row":
            jsonschema.Draft202012Validator(panel_schema(panel["type"])).validate(panel)


@pytest.mark.parametrize("name", ["overview", "service", "collector"])
def test_a_dashboard_fits_the_schema_and_the_grid(name):
    validate(BOARDS[name])
    places = [panel["gridPos"] for panel in BOARDS[name]["panels"]]
    cells = [(p["x"] + x, p["y"] + y) for p in places for x in range(p["w"]) for y in range(p["h"])]
    assert len(set(cells)) == len(cells) == 24 * max(p["y"] + p["h"] for p in places)  # no overlap, and no hole


@pytest.mark.parametrize(
    "damage",
    [
        lambda panel: panel.update(titel="x"),
        lambda panel: panel["gridPos"].pop("w"),
        lambda panel: panel["options"].update(graphMode="wavy"),
        lambda panel: panel["targets"][0].update(expr=7),
    ],
)
def test_the_schema_catches_damage(damage):
    board = copy.deepcopy(BOARDS["overview"])
    board["panels"] = board["panels"][1:2]
    damage(board["panels"][0])
    with pytest.raises(jsonschema.ValidationError):
        validate(board)


def test_every_threshold_reaches_the_rules():
    for name, field in DashboardSettings.model_fields.items():
        if name.startswith("alert_") and isinstance(field.default, int | float):
            changed = DashboardSettings(**{name: type(field.default)(field.default * 0.8)})
            assert prometheus_rules(changed) != prometheus_rules(DashboardSettings()), name


def test_the_command_takes_settings_from_a_file_and_names_a_bad_one(tmp_path, monkeypatch, capsys):
    config = tmp_path / "mast.toml"
    monkeypatch.setenv("MAST_CONFIG", str(config))
    config.write_text('public_url = "https://mast.example/"\n[alert_budgets]\n"Shop $1" = 0.01\n')
    generate(tmp_path / "out", config)
    rules = (tmp_path / "out/prometheus/rules.yml").read_text()
    assert "runs_url: https://mast.example/runs?service=" in rules
    assert 'label_replace(vector(0.01), "service", "Shop $$1", "", "")' in rules
    for line, problem in [("alert_budget = 5", "alert_budget: Input should be less"), ("alert_bugdet = 0.1", "bugdet")]:
        config.write_text(line)
        with pytest.raises(typer.Exit):
            generate(tmp_path / "bad", config)
        assert problem in capsys.readouterr().err
    assert not (tmp_path / "bad").exists()


def test_each_alerts_runbook_link_leads_to_its_section(collector):
    links = re.findall(r"runbook_url: http://localhost:4318(/\w+)#(\w+)", (FOLDER / "prometheus/rules.yml").read_text())
    assert [anchor for _, anchor in links] == [name.lower() for name in ALERTS]
    for path, anchor in links:
        assert f'id="{anchor}"' in collector.http.get(path).raise_for_status().text
