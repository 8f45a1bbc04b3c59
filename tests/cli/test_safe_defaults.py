import json

import pytest

from tests.support.cli import mast_monitor
from tests.support.paths import CAPTURES

SECRET = "Zq81mNv0Lp3xT7wKd92Zq"


def loop_in(folder, padding):
    text = f"{'x' * padding} DB_PASS={SECRET} ada@example.com"
    call = {
        "role": "assistant",
        "tool_calls": [{"function": {"name": "deploy", "arguments": json.dumps({"env": text})}}],
    }
    turns = [call, {"role": "tool", "content": f"Error: refused {text}"}] * 6
    (folder / "run.json").write_text(
        json.dumps({"task": text, "messages": [{"role": "user", "content": text}, *turns]})
    )
    return folder / "run.json", [text, *(json.dumps({"env": text}), f"Error: refused {text}")]


@pytest.mark.parametrize("padding", range(0, 420, 13))
def test_no_output_holds_a_part_of_a_secret_wherever_a_quote_is_cut(tmp_path, padding):
    path, texts = loop_in(tmp_path, padding)
    report = mast_monitor("replay", path, "--junit", tmp_path / "report.xml")
    as_json = mast_monitor("replay", path, "--json")
    for written in (report.out, as_json.out, (tmp_path / "report.xml").read_text()):
        assert "1.3" in written
        assert SECRET[:4] not in written
        assert "ada@" not in written
    for evidence in as_json.results[0]["findings"][0]["evidence"]:
        assert any(evidence["quote"] in text for text in texts)


def test_redaction_can_be_turned_off(tmp_path, monkeypatch):
    monkeypatch.setenv("MAST_REDACT", "false")
    assert SECRET in mast_monitor("replay", loop_in(tmp_path, 0)[0]).out


def test_a_gate_fails_on_input_without_a_run(tmp_path):
    span = {"traceId": "ab" * 16, "spanId": "cd" * 8, "name": "GET /"}
    (tmp_path / "http.json").write_text(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}))
    gate = mast_monitor("replay", tmp_path / "http.json", "--fail-on", "warning", "--junit", tmp_path / "out.xml")
    assert (gate.code, "checked nothing" in gate.err) == (2, True)
    assert 'errors="1"' in (tmp_path / "out.xml").read_text()
    assert mast_monitor("replay", tmp_path / "http.json").code == 0


@pytest.mark.shared
def test_a_gate_fails_on_a_run_without_content_and_names_the_setting():
    gate = mast_monitor("replay", CAPTURES / "no-content.loop.otlp.jsonl", "--fail-on", "warning")
    assert (gate.code, "include_content=True" in gate.err) == (2, True)
    assert mast_monitor("replay", CAPTURES / "pydantic-ai.healthy.otlp.jsonl", "--fail-on", "warning").code == 0
