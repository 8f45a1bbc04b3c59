"""`replay` on files."""

import gzip
import subprocess
from xml.etree import ElementTree

import pytest

from mast_monitor.inputs.assembly.to_spans import to_spans
from mast_monitor.inputs.otlp.encode import traces_request
from mast_monitor.inputs.spans import Span
from tests.support.cli import mast_monitor
from tests.support.collector import MAST_MONITOR
from tests.support.transcripts import calling, healthy, jsonl, looping, read


@pytest.fixture
def runs(tmp_path):
    path = tmp_path / "runs.jsonl"
    path.write_bytes(jsonl(healthy(), looping()))
    return path


def spans_of(run):
    return to_spans(read(jsonl(run))[0][0], 10**18)


def test_json_has_a_result_a_line(runs):
    outcome = mast_monitor("replay", runs, "--json")
    assert (outcome.code, outcome.err) == (0, "")
    assert [(r["run_id"], r["steps"], r["tool_calls"]) for r in outcome.results] == [
        ("healthy", 4, 1),
        ("looping", 14, 6),
    ]
    assert outcome.results[1]["findings"][0]["mode"] == "1.3"


def test_the_report_says_who_when_why_and_what_to_do(runs):
    report = mast_monitor("replay", runs).out
    for part in ["✓ healthy", "✗ looping", "1.3 Step repetition: clerk, step 1", '│ {"page": 1}', "Remedy: "]:
        assert part in report
    assert "2 runs: 1 with an alarm." in report


def test_quiet_runs_are_listed_up_to_a_point():
    many = jsonl(*map(healthy, range(1, 26)))
    assert "5 runs with no alarm not listed" in mast_monitor("replay", "-", stdin=many).out
    assert mast_monitor("replay", "-", "--all", stdin=many).out.count("✓") == 25


@pytest.mark.parametrize(("options", "code"), [([], 0), (["--fail-on", "WARNING"], 1), (["--fail-on", "info"], 1)])
def test_fail_on(runs, options, code):
    assert mast_monitor("replay", runs, *options).code == code
    assert mast_monitor("replay", "-", *options, stdin=jsonl(healthy())).code == 0


def test_unreadable_input_wins_over_fail_on_and_costs_no_run(runs, tmp_path):
    cut = tmp_path / "cut.jsonl"
    cut.write_bytes(jsonl(healthy("before")) + b'{"id": "cu')
    outcome = mast_monitor("replay", tmp_path / "absent", cut, runs, "--json", "--fail-on", "warning")
    assert outcome.code == 2
    assert [result["run_id"] for result in outcome.results] == ["before", "healthy", "looping"]
    assert "absent: No such file" in outcome.err
    assert f"{cut}:2: the JSON is cut off" in outcome.err


def test_a_folder_is_searched_and_its_other_files_are_skipped(tmp_path):
    for name, content in {
        "monday/chat.json": jsonl(healthy()["messages"]),
        "tuesday/chat.json.gz": gzip.compress(jsonl(healthy()["messages"])),
        "config.json": b'{"model": "any"}',
        "main.py": b'ask(messages=[{"role": "user"}])',
        ".git/runs.jsonl": jsonl(looping()),
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    outcome = mast_monitor("replay", tmp_path, "--json")
    assert (outcome.code, [result["run_id"] for result in outcome.results]) == (0, ["monday.chat", "tuesday.chat"])
    assert "skipped 2 files" in outcome.err


def test_a_folder_with_no_runs_is_an_error(tmp_path):
    outcome = mast_monitor("replay", tmp_path)
    assert (outcome.code, "no file in this folder holds runs" in outcome.err) == (2, True)


def test_an_unknown_format_is_refused_with_the_known_ones(runs):
    outcome = mast_monitor("replay", runs, "--format", "csv")
    assert (outcome.code, "otlp, jaeger" in outcome.err) == (2, True)


def test_a_runs_spans_may_lie_in_several_files(tmp_path):
    spans = spans_of(looping())
    web_request = Span("f" * 32, "f" * 16, None, "GET /", 1, 2, {})
    (tmp_path / "a.jsonl").write_bytes(jsonl(traces_request([*spans[5:], web_request])))
    (tmp_path / "b.jsonl").write_bytes(jsonl(traces_request(spans[:8]), traces_request(spans_of(healthy())[:-1])))
    results = mast_monitor("replay", tmp_path, "--json").results
    assert [(r["run_id"], r["status"], r["steps"]) for r in results] == [
        ("looping", "finished", 14),
        ("healthy", "abandoned", 4),
    ]


def test_a_runs_text_stays_text(tmp_path):
    hostile = "\x1b]0;title\x07\x1b[2J\x9b[bold]</failure>\0\u2028\u202e:smile:"
    run = jsonl(calling(hostile, pages=[1] * 6, result=f"Error: {hostile}") | {"task": hostile})
    report = mast_monitor("replay", "-", "--junit", tmp_path / "junit.xml", stdin=run).out
    for text in report, ElementTree.parse(tmp_path / "junit.xml").find(".//failure").text:
        assert "[bold]</failure>" in text
        assert ":smile:" in text
        assert text.replace("\n", "").isprintable()
    assert [result["task"] for result in mast_monitor("replay", "-", "--json", stdin=run).results] == [hostile]


def test_junit(tmp_path):
    path = tmp_path / "reports" / "mast.xml"
    outcome = mast_monitor(
        "replay", "-", "--junit", path, "--service", "shop", stdin=jsonl(healthy(), looping()) + b"{"
    )
    suite = ElementTree.parse(path).find("testsuite")
    assert outcome.code == 2
    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert [[part.tag for part in case] for case in suite] == [[], ["failure"], ["error"]]
    assert (suite[1].get("name"), suite[1].get("classname"), suite[1][0].get("type")) == ("looping", "shop", "1.3")


def test_a_junit_report_never_overwrites_the_input(tmp_path):
    path = tmp_path / "runs.jsonl"
    path.write_bytes(jsonl(looping()))
    for source in (path, tmp_path):
        outcome = mast_monitor("replay", source, "--junit", path)
        assert (outcome.code, "is among the runs to read" in outcome.err) == (2, True)
    assert path.read_bytes() == jsonl(looping())


def test_a_file_that_is_named_as_input_is_kept_whatever_its_suffix(tmp_path):
    (path := tmp_path / "runs.xml").write_bytes(jsonl(looping()))
    assert (mast_monitor("replay", path, "--junit", path).code, path.read_bytes()) == (2, jsonl(looping()))


def test_a_junit_report_beside_the_runs_is_replaced(tmp_path):
    (tmp_path / "runs.jsonl").write_bytes(jsonl(healthy()))
    (report := tmp_path / "mast.xml").write_text("<testsuites/>")
    assert mast_monitor("replay", tmp_path, "--junit", report).code == 0
    assert ElementTree.parse(report).find("testsuite").get("tests") == "1"


def test_a_closed_pipe_ends_the_command_quietly(tmp_path):
    path = tmp_path / "many.jsonl"
    path.write_bytes(jsonl(*map(looping, range(1, 500))))
    with subprocess.Popen(
        [MAST_MONITOR, "replay", path, "--json"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as child:
        assert child.stdout.readline()
        child.stdout.close()
        assert child.stderr.read() == b""
