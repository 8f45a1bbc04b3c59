"""Files as people save them, damaged files, and files that are no runs at all."""

import gzip
import json
import re
import tarfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.sdk.trace import TracerProvider

from mast_cli.report import run_in_full
from mast_cli.runs import replay_recordings
from mast_cli.terminal import json_line, rendered
from mast_monitor.inputs.assembly.to_spans import to_spans
from mast_monitor.inputs.otlp.encode import traces_request
from mast_monitor.inputs.readers import formats, json_documents, source
from tests.support.transcripts import healthy, jsonl, read

SAMPLES = {path.name: path.read_bytes() for path in sorted(Path(__file__).with_name("samples").iterdir())}
SAMPLES["runs.jsonl"] = jsonl(healthy("a"), healthy("b"))
SAMPLES["otlp.jsonl"] = jsonl(traces_request(to_spans(read(jsonl(healthy()))[0][0], 10**18)))
SAMPLES["jaeger.json"] = jsonl(
    {
        "data": [
            {
                "traceID": "a",
                "spans": [{"traceID": "a", "spanID": "b", "startTime": 1, "tags": [{"key": "k", "value": 1}]}],
            }
        ]
    }
)
SAVED = {
    "BOM": lambda content: b"\xef\xbb\xbf" + content,
    "CRLF": lambda content: content.replace(b"\n", b"\r\n"),
    "UTF-16": lambda content: content.decode().encode("utf-16"),
    "blank lines": lambda content: b"\n\n" + content + b"\n \n",
    "no last newline": bytes.rstrip,
    "colours": lambda content: re.sub(rb"(?m)^(.+)$", b"\x1b[1;32m\\1\x1b[0m", content),
    "gzip": gzip.compress,
}


def ids(content):
    found, problems = read(content)
    return [transcript.run.id for transcript in found], problems


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_reads_as_a_clean_one(save):
    for name, content in SAMPLES.items():
        assert read(save(content)) == (read(content)[0], []), name


@pytest.mark.parametrize(
    "prefix",
    [
        "2026-03-14T09:00:00.123456789Z ",
        "[2026-03-14 09:00:00] ",
        "Mar  4 09:00:00 ",
        "agents-1  | ",
        "agents-1  | 2026-03-14T09:00:00+01:00 ",
        "team.run_7 - INFO - ",
        "2026-03-14 09:00:00,123 - team - INFO - ",
        "2026-03-14 09:00:00,123 - WARNING - ",
        "2026-03-14 09:00:00,123 INFO ",
        "2026-03-14 09:00:00,123 [INFO] ",
        "INFO:root:",
        "[pod/agents-5d9f/team] ",
        "2026-03-14T09:00:00.123456789Z stdout F ",
        "2026-03-14T09:00:00.123456Z 01O ",
        "test\tRun the agents\t2026-03-14T09:00:00.1234567Z ",
        "Mar 14 09:00:00 host python[71]: ",
    ],
)
def test_a_log_with_a_prefix_on_each_line_reads_as_a_clean_one(prefix):
    for name, content in SAMPLES.items():
        if name.endswith((".log", ".md")):
            wrapped = "".join(f"{prefix}{line}\r\n" for line in content.decode().splitlines())
            assert read(wrapped.encode()) == (read(content)[0], []), name


@pytest.mark.parametrize("prefix", ["", "team - INFO - ", "agents-1  | 2026-03-14T09:00:00Z "])
def test_a_log_that_an_agent_quotes_keeps_its_prefixes(prefix):
    quoted = "It says:\n2026-03-14T09:00:00Z disk full"
    [transcript], _ = read(f"{prefix}ann (to bob):\n\n{quoted}\n".encode())
    assert [(message.name, message.text) for message in transcript.messages] == [("ann", quoted)]


@pytest.mark.parametrize("name", ["ag2-console.log", "appworld.md", "magentic-one-first.log"])
@pytest.mark.parametrize("other", ["checkpoint complete", "{line}"], ids=["a database", "a replica"])
def test_of_several_containers_the_first_with_runs_is_read(name, other):
    lines = SAMPLES[name].decode().splitlines()
    mixed = "".join(f"agents-1  | {line}\nother-1   | {other.format(line=line)}\n" for line in lines)
    found, problems = read(mixed.encode())
    assert found == read(SAMPLES[name])[0]
    assert [cause[:21] for _, cause in problems] == ["other-1 logs runs too"] * (other == "{line}")


@pytest.mark.parametrize("indent", [0, 2, "\t"])
def test_pretty_printed_runs_may_follow_each_other(indent):
    assert ids("\n".join(json.dumps(healthy(name), indent=indent) for name in "ab").encode()) == (["a", "b"], [])


def test_a_typed_list_with_a_message_a_line():
    [transcript], problems = read(
        b'[\n{"role": "user", "content": "Hi"},\n{"role": "assistant", "content": "Hello"}\n]'
    )
    assert ([message.text for message in transcript.messages], problems) == (["Hi", "Hello"], [])


@pytest.mark.parametrize("place", range(3))
def test_a_line_cut_off_anywhere_costs_only_itself(place):
    whole = b'{"id": "x", "messages": [{"role": "user", "content": null}, {"role": "user", "content": "\\u00e9"}]}'
    for length in range(1, len(whole)):
        lines = [jsonl(healthy("a")), jsonl(healthy("b"))]
        lines.insert(place, whole[:length] + b"\n")
        found, [(line, cause)] = ids(b"".join(lines))
        assert (found, line) == (["a", "b"], place + 1), length
        assert "JSON" in cause


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"{'id': 1}", "not JSON: Expecting property name enclosed in double quotes at column 2"),
        (b"Traceback (most recent call last):", "not JSON: Expecting value at column 1"),
        (b"[" * 100_000, "the JSON is nested too deeply"),
        (b'{"id": ' + b"9" * 5000 + b"}", "the JSON holds a number with too many digits"),
        (b'{"messages": {}}', "the messages must be a list"),
        (b'{"messages": ["hello"]}', "message 0 is not an object"),
        (b'{"messages": [{"content": "hello"}]}', 'message 0 has no "role"'),
        (b'{"colour": "red"}', f"JSON, but no run in a known format. {formats.KNOWN}"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_lines_are_named_with_their_cause(line, cause):
    content = jsonl(healthy("a")) + line + b"\n" + line + b"\n" + jsonl(healthy("b"))
    assert ids(content) == (["a", "b"], [(2, cause), (3, cause)])


def test_a_fault_in_pretty_printed_json_is_told_once_at_its_line():
    lines = json.dumps(healthy(), indent=2).splitlines()
    lines[4] = lines[4].replace(":", ";")
    assert ids("\n".join(lines).encode()) == ([], [(5, "not JSON: Expecting ':' delimiter at column 13")])


def test_text_around_pretty_printed_json_costs_only_itself():
    found, problems = ids(f"```json\n{json.dumps(healthy(), indent=2)}\n```".encode())
    assert (found, len(problems)) == (["healthy"], 2)


def test_an_unknown_end_reason_is_told_and_keeps_its_run():
    assert ids(jsonl(healthy("a") | {"end_reason": "stop"}, healthy(7) | {"end_reason": "Limit"})) == (
        ["a", "7"],
        [(1, "end_reason 'stop' is none of answer, limit, error, cancelled, paused")],
    )


def test_half_an_emoji_is_replaced():
    [transcript], problems = read(jsonl([{"role": "user", "content": "\ud83d, 😀, \\ud83d, \0"}]))
    assert (transcript.messages[0].text, problems) == ("\ufffd, 😀, \\ud83d, \0", [])


def test_a_cut_off_gzip_file_gives_the_runs_before_the_cut():
    found, problems = ids(gzip.compress(jsonl(*map(healthy, range(1, 2001))))[:-100])
    assert found == [str(number) for number in range(1, len(found) + 1)]
    assert len(found) > 1900
    assert problems[-1] == (None, "the compressed data is cut off")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "the file is empty"),
        (b"Dear diary", f"unknown format. {formats.KNOWN}"),
        (b"\x89PNG\r\n\x1a\n\0\0", "unknown format"),
        (b"PK\x03\x04\x14\0\0\0", "an archive"),
        (gzip.compress(tarfile.TarInfo("runs.jsonl").tobuf()), "an archive"),
        (b"SQLite format 3\0", "a database"),
        (TracerProvider().get_tracer("app").start_span("chat").to_json().encode(), "a span as ConsoleSpanExporter"),
    ],
    ids=["empty", "prose", "image", "zip", "tar", "SQLite", "printed span"],
)
def test_what_is_no_run_is_refused(content, cause):
    found, [(_, told)] = read(content)
    assert not found
    assert told.startswith(cause)


@pytest.mark.parametrize("indent", [None, 1])
def test_a_record_past_the_limit_is_refused(monkeypatch, indent):
    monkeypatch.setattr(source, "MAX_RECORD_BYTES", 1000)
    monkeypatch.setattr(json_documents, "MAX_RECORD_BYTES", 1000)
    large = json.dumps(healthy()["messages"] * 9, indent=indent).encode()
    found, [(line, cause)] = ids(jsonl(healthy("a")) + large)
    assert (found, line) == (["a"], 2)
    assert "larger than the limit" in cause


def survives(content, format=None):
    found, problems = read(content, format)
    assert found or problems
    for run in replay_recordings(("file", recording) for recording in found):
        (json_line(run.result) + rendered(run_in_full(run))).encode()


ODD_BYTES = st.sampled_from([b"\0", b"\\ud83d", b"\xff", b"\n", b'"', b"[" * 2000, b"9" * 30, b"null", b"\x1b["])
ODD_VALUES = st.sampled_from(
    [None, True, -1, 2**70, 1e999, "", "\ud83d", "\0", [], [[]], [None], {}, {"role": 1}, {"type": []}]
)
FORMATS = st.sampled_from([None] * len(formats.NAMES) + list(formats.NAMES))


@settings(max_examples=300)
@given(st.sampled_from(list(SAMPLES)), FORMATS, st.data())
def test_damaged_bytes_never_raise(name, format, data):
    content = SAMPLES[name]
    for _ in range(data.draw(st.integers(1, 4))):
        start = data.draw(st.integers(0, len(content)))
        content = (
            content[:start]
            + data.draw(ODD_BYTES | st.binary(max_size=8))
            + content[start + data.draw(st.integers(0, 200)) :]
        )
    survives(content, format)


@settings(max_examples=300)
@given(st.sampled_from([name for name in SAMPLES if ".json" in name]), st.data())
def test_wrong_types_never_raise(name, data):
    document, _ = json.JSONDecoder().raw_decode(SAMPLES[name].decode())
    places, unvisited = [], [document]
    while unvisited:
        holder = unvisited.pop()
        for key in holder if isinstance(holder, dict) else range(len(holder)) if isinstance(holder, list) else ():
            places.append((holder, key))
            unvisited.append(holder[key])
    holder, key = places[data.draw(st.integers(0, len(places) - 1))]
    holder[key] = data.draw(ODD_VALUES)
    survives(jsonl(document))


@given(
    st.sampled_from([b"", b"\x1f\x8b", b"\0\0\0\x09\n", b"\n\x10" + b"a" * 16 + b"\x12\x08", source.ZSTD_MAGIC]),
    st.binary(),
    FORMATS,
)
def test_binary_never_raises(start, rest, format):
    survives(start + rest, format)
