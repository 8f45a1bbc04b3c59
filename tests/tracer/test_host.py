"""Beside the program's own imports, provider and start-up."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from opentelemetry import propagate
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import mast_tracer
from mast_tracer.testing import divert

MAST_TRACE = Path(sys.executable).with_name("mast-trace")


def test_the_programs_provider_gets_no_content_and_its_limits_do_not_apply(program, sink, monkeypatch):
    monkeypatch.setenv("OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT", "40")
    done = program("""
        import json
        from opentelemetry import trace
        from opentelemetry.sdk.trace import TracerProvider, export
        from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
        import mast_tracer

        mast_tracer.init()
        provider, vendor = TracerProvider(), InMemorySpanExporter()
        provider.add_span_processor(export.SimpleSpanProcessor(vendor))
        trace.set_tracer_provider(provider)
        with trace.get_tracer("app").start_as_current_span("request"):
            for _ in range(2):
                with mast_tracer.run("task"), trace.get_tracer("app").start_as_current_span("query"):
                    mast_tracer.message("a", "private " * 20)
        print(json.dumps([json.loads(span.to_json()) for span in vendor.get_finished_spans()]))
    """)

    *queries, request = json.loads(done.stdout)
    roots = sink.spans("run")
    assert "private" not in done.stdout
    assert sink.steps() == [("a", "private " * 20)] * 2
    stamps = [{"mast.run.id": root["mast.run.id"], "mast.run.service": root["service.name"]} for root in roots]
    assert [query["attributes"] for query in queries] == stamps
    assert {query["parent_id"] for query in queries} == {request["context"]["span_id"]}
    assert {f"0x{root.parent_id}" for root in roots} == {request["context"]["span_id"]}
    assert roots[0]["mast.run.id"] != roots[1]["mast.run.id"]


def test_a_runs_trace_id_reaches_the_services_that_it_calls(traced):
    inside, outside = {}, {}
    with mast_tracer.run("task") as run:
        propagate.inject(inside)
    propagate.inject(outside)

    assert (run.id in inside["traceparent"], outside) == (True, {})


def test_a_team_can_ask_for_a_copy_of_the_spans(traced):
    vendor = InMemorySpanExporter()
    mast_tracer.init(span_processor=SimpleSpanProcessor(vendor), redact=str.upper)
    with mast_tracer.run("task"):
        pass

    assert [span.attributes["mast.run.task"] for span in vendor.get_finished_spans()] == ["TASK"] * 2
    assert len(traced.spans()) == 2


def test_a_batch_of_copies_leaves_at_exit(program):
    done = program("""
        import mast_tracer
        from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter
        mast_tracer.init(span_processor=BatchSpanProcessor(ConsoleSpanExporter(), schedule_delay_millis=600_000))
        mast_tracer.message("a", "last words")
    """)

    assert "last words" in done.stdout


def test_diverted_spans_do_not_reach_the_network(traced):
    taken = InMemorySpanExporter()
    with divert(taken):
        mast_tracer.message("a", "hello")

    assert (len(taken.get_finished_spans()), traced.spans()) == (3, [])


def test_an_unsupported_version_warns_once_and_no_unused_framework_is_imported(program, tmp_path):
    (tmp_path / "crewai.py").write_text("__version__ = '99.0'")
    (tmp_path / "agents.py").write_text("__version__ = '3.0'")  # the program's own
    done = program("""
        import sys, mast_tracer
        mast_tracer.init()
        import agents, crewai
        mast_tracer.init()
        mast_tracer.message("a", "hello")
        print({"openai", "autogen"} & set(sys.modules))
    """)

    [warning] = done.stderr.splitlines()
    assert "crewai 99.0 is not a supported version" in warning
    assert (done.returncode, done.stdout) == (0, "set()\n")


def test_a_client_without_hooks_and_a_process_without_a_run_are_each_named_once(program, tmp_path):
    (tmp_path / "cohere.py").touch()
    done = program(
        """
        import cohere, mast_tracer, subprocess, sys
        mast_tracer.init()
        subprocess.run([sys.executable, "-c", "import cohere"], cwd=sys.path[0], check=True)  # an agent's own code
        """,
        MAST_TRACE,
    )

    unhooked, no_run = done.stderr.splitlines()
    assert ("cohere has no hooks" in unhooked, "made no agent or model call" in no_run) == (True, True)
    assert done.returncode == 0


def test_the_program_can_link_to_its_run_without_the_endpoints_password(traced, monkeypatch):
    assert mast_tracer.current_run() is None
    with mast_tracer.run("task") as run:
        assert mast_tracer.current_run() == (run.id, f"{traced.url}/runs/{run.id}")
        monkeypatch.setenv("MAST_PUBLIC_URL", "https://ada:secret@mast.example.com/agents/")
        mast_tracer.init()
        assert mast_tracer.current_run().url == f"https://mast.example.com/agents/runs/{run.id}"
    assert mast_tracer.current_run() is None


def test_mast_trace_changes_nothing_else(program, sink, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("OWN = True")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    done = program(
        """
        import sitecustomize, sys
        from mast_tracer import message
        message("a", "hello")
        print(__name__, sitecustomize.OWN)
        sys.exit(7)
        """,
        *(MAST_TRACE, "--service", "shop", "--task", "Greet"),
    )

    assert (done.returncode, done.stdout, done.stderr) == (7, "__main__ True\n", "")
    assert sink.steps() == [("a", "hello")]
    assert [(root["service.name"], root["mast.run.task"]) for root in sink.spans("run")] == [("shop", "Greet")]


@pytest.mark.parametrize(
    ("arguments", "code", "text"),
    [
        ([], 2, "name the program"),
        (["--stop-on", "loops", "python"], 2, "MAST modes"),
        (["no-such"], 127, "cannot run"),
    ],
)
def test_mast_trace_explains_a_mistake(arguments, code, text):
    done = subprocess.run([MAST_TRACE, *arguments], capture_output=True, text=True)

    assert done.returncode == code
    assert text in done.stderr
