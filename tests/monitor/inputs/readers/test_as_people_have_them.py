import json
from pathlib import Path

import pytest

from mast_monitor.common.errors import UserError
from mast_monitor.evaluation.labels import read_labels
from tests.support.cli import mast_monitor
from tests.support.paths import SHARED
from tests.support.transcripts import jsonl, read

ASKED = {"role": "user", "content": "Where is order A7?"}


def replayed(document):
    outcome = mast_monitor("replay", "-", "--json", stdin=json.dumps(document, indent=1).encode())
    assert outcome.code == 0, outcome.err
    [result] = outcome.results
    return result


def alarms(result):
    return {finding["mode"] for finding in result["findings"] if finding["severity"] != "info"}


@pytest.mark.shared
@pytest.mark.parametrize(
    ("name", "mode", "task"),
    [
        ("tempo-download.json", "1.3", None),
        ("otlp-base64-ids.json", "1.3", None),
        ("claude-code-session.jsonl", "1.3", "Where is order B-9?"),
        ("openmanus-no-prompt.log", "3.1", None),
    ],
)
def test_files_that_people_saved(name, mode, task):
    outcome = mast_monitor("replay", SHARED / "files" / name, "--json")
    [result] = outcome.results
    assert (outcome.code, mode in alarms(result), result["task"]) == (0, True, task)


@pytest.mark.parametrize(
    "wrapped",
    [
        lambda rows: {"id": "trace-1", "observations": rows},
        lambda rows: {"trace": {"id": "trace-1"}, "observations": rows},
        lambda rows: {"data": rows},
        list,
    ],
)
def test_a_langfuse_trace(wrapped):
    common = {"traceId": "trace-1", "parentObservationId": None, "type": "TOOL", "name": "lookup"}
    common |= {"input": {"id": "A7"}, "output": "Error: no such order"}
    result = replayed(wrapped([common | {"id": f"o{n}", "startTime": f"2026-03-14T09:00:0{n}Z"} for n in range(6)]))
    assert (result["tool_calls"], alarms(result), result["dialects"]) == (6, {"1.3"}, ["langfuse"])


def test_a_nested_dump_of_adk():
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "lookup"}
    attributes |= {
        "gcp.vertex.agent.tool_call_args": '{"id": "A7"}',
        "gcp.vertex.agent.tool_response": '{"error": "none"}',
    }
    calls = [
        {"name": "execute_tool lookup", "span_id": 10 + n, "start_time": 10**18 + n * 10**9, "attributes": attributes}
        for n in range(6)
    ]
    root = {"name": "agent_run [clerk]", "span_id": 1, "trace_id": 2**100, "start_time": 10**18, "end_time": 2 * 10**18}
    result = replayed([root | {"parent_span_id": None, "children": calls}])
    assert (result["agents"], result["tool_calls"], alarms(result)) == (["clerk"], 6, {"1.3"})


def test_a_call_may_name_its_function_directly_and_a_result_may_have_an_error():
    call = {"role": "assistant", "tool_calls": [{"function": "lookup", "args": {"id": "A7"}}]}
    [transcript], _ = read(
        jsonl({"messages": [ASKED, call, {"role": "tool", "content": "", "error": "No such order"}]})
    )
    _, asked, result = transcript.messages
    assert (asked.calls[0].name, asked.calls[0].arguments) == ("lookup", '{"id":"A7"}')
    assert (result.text, result.failed) == ("No such order", True)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ({"content": "Looking.", "calls": [{"name": "lookup"}]}, 'calls under "calls"'),
        ({"tool_calls": ["lookup(A7)"]}, 'calls under "tool_calls"'),
        ({"tool_calls": [{"op": "lookup"}]}, 'without a "name"'),
        ({"text": "It is in Lyon."}, 'text under "text"'),
    ],
)
def test_a_run_that_would_lose_its_calls_or_its_text_is_refused(reply, cause):
    runs, [(_, problem)] = read(jsonl({"messages": [ASKED, {"role": "assistant"} | reply]}))
    assert (runs, cause in problem) == ([], True)


def test_a_codex_session_with_sorted_keys():
    saved = Path(__file__).with_name("samples").joinpath("codex.jsonl").read_text()
    [run], _ = read("\n".join(json.dumps(json.loads(line), sort_keys=True) for line in saved.splitlines()).encode())
    assert (len(run.messages), run.end_reason) == (7, "answer")


def test_two_metagpt_programs_in_one_days_log():
    log = Path(__file__).with_name("samples").joinpath("metagpt.log").read_text().partition("\n")[2]
    log = log.replace("__main__.Coder", "metagpt.roles.role.Role").replace("__main__.Tester", "metagpt.roles.role.Role")
    runs, _ = read(log.encode() * 2)
    assert [[message.name for message in run.messages] for run in runs] == [[None, "Coder", "Tester"]] * 2


def test_labels_may_be_a_list_with_keys_in_any_case_but_not_misspelt(tmp_path):
    path = tmp_path / "labels.json"
    path.write_text(json.dumps([{"ID": "a", "Modes": {"1.3": 4}, "note": "loops"}, {"id": "b"}], indent=2))
    assert {name: label.modes for name, label in read_labels(path).items()} == {"a": {"1.3": 4}, "b": {}}
    path.write_text('{"id": "a", "mode": {"1.3": 4}}')
    with pytest.raises(UserError, match="did you mean 'modes'"):
        read_labels(path)
