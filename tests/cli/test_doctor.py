import json
import subprocess

from mast_monitor.inputs.spans import Span
from tests.support.collector import MAST_MONITOR, free_port
from tests.support.runs import healthy, looping, trace_id


def doctor(*arguments):
    return subprocess.run([MAST_MONITOR, "doctor", *arguments], capture_output=True, text=True, timeout=100)


def test_doctor_tells_sighted_blind_and_agentless_services_apart(collector):
    assert "no span has arrived yet" in doctor("--endpoint", collector.url).stdout
    blind = looping("blind", service="private\x1b[31m")
    for span in blind:
        for content in ("gen_ai.tool.call.arguments", "gen_ai.tool.call.result", "gen_ai.output.messages"):
            span.attributes.pop(content, None)
    collector.send([*healthy("good"), *blind, Span(trace_id("web"), "1" * 16, None, "GET /", 1, 2, {}, "web")])
    collector.finished_runs(2)

    reports = json.loads(doctor("--endpoint", collector.url, "--json").stdout)["services"]
    gaps = {report["service"]: report["unchecked"] for report in reports}
    assert gaps["shop"] == []
    assert [gap["missing"] for gap in gaps["web"]] == ["agent, model and tool spans"]
    assert all(gap["detectors"] and gap["fix"] for gap in gaps["private\x1b[31m"])
    printed = doctor("--endpoint", collector.url).stdout
    assert "Blind detectors" in printed
    assert "\x1b" not in printed


def test_doctor_names_a_collector_that_is_away():
    done = doctor("--endpoint", f"127.0.0.1:{free_port()}")
    assert done.returncode == 2
    assert "is `mast-monitor serve` running?" in done.stderr
