"""Whatever the order, batching and duplication of its spans, a run ends as a replay of them does."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mast_monitor.engine.analysis import Engine
from mast_monitor.engine.traced_run import TracedRun
from mast_monitor.inputs.assembly.to_spans import to_spans
from mast_monitor.inputs.spans import Event, Span
from mast_monitor.steps import Message, Run, ToolCall, Transcript
from tests.support.tangles import CALL_IDS, TEXTS, tangles
from tests.support.traces import (
    CAPTURE_FILES,
    ENGINE,
    EPOCH_NS,
    ROOT,
    TRACE_ID,
    Trace,
    calls,
    capture,
    modes,
    read,
    says,
    user,
)


def assert_any_delivery_ends_as_replay(spans, rng):
    delivery = spans + rng.sample(spans, rng.randint(0, len(spans) // 2))
    disorder = rng.choice([0, 3, 1000])
    delivery = [span for _, span in sorted(enumerate(delivery), key=lambda each: each[0] + disorder * rng.random())]
    run, largest_batch = TracedRun(TRACE_ID, ENGINE), rng.choice([1, 4, 30])
    while delivery:
        size = rng.randint(1, largest_batch)
        run.add(delivery[:size])
        del delivery[:size]
        run.result(rng.choices(["running", "finished", "abandoned"], [10, 1, 1])[0])
    assert (run.result("finished"), run.steps) == read(spans)


@settings(max_examples=90)
@given(tangles(), st.randoms(use_true_random=True))
def test_tangled_spans(spans, rng):
    assert_any_delivery_ends_as_replay(spans, rng)


@settings(max_examples=8)
@given(st.sampled_from([6, 50]), st.booleans(), st.randoms(use_true_random=True))
def test_a_loop(times, tool_spans, rng):
    trace = Trace().loop(times, tool_spans, window=6)
    trace.root()
    assert modes(trace.read()[0]) == ["1.3"]
    assert_any_delivery_ends_as_replay(trace.spans, rng)


@pytest.mark.shared
@pytest.mark.parametrize("path", CAPTURE_FILES, ids=lambda path: path.name)
@settings(max_examples=3)
@given(rng=st.randoms(use_true_random=True))
def test_real_stacks(path, rng):
    assert_any_delivery_ends_as_replay(capture(path), rng)


JSON_VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-1, 2**63 - 1)
    | st.floats()
    | st.sampled_from(["", "tool", "user", "text"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(
                ["role", "parts", "type", "content", "tool_calls", "message", "messages", "id", "response"]
            ),
            inner,
            max_size=3,
        )
    ),
    max_leaves=6,
)
BROKEN_JSON = st.sampled_from(['[{"role": "user", "parts": [{"ty', '{"a": NaN}', '["\\ud83d"]', "[" * 5000, "{", "\0"])
MARKS = [
    {"gen_ai.operation.name": "chat"},
    {"gen_ai.operation.name": "execute_tool"},
    {"gen_ai.operation.name": "invoke_agent"},
    {"openinference.span.kind": "LLM"},
    {"openinference.span.kind": "TOOL"},
    {"openinference.span.kind": "AGENT"},
    {"llm.request.type": "chat"},
    {"traceloop.span.kind": "tool"},
    {"ai.operationId": "ai.generateText.doGenerate"},
    {"messaging.operation": "process", "recipient_agent_class": "ChatAgentContainer"},
    {"mast.span.kind": "message"},
    {"mast.span.kind": "tool"},
]
KEYS = """gen_ai.input.messages gen_ai.output.messages gen_ai.system_instructions gen_ai.agent.name gen_ai.tool.name
gen_ai.tool.call.id gen_ai.tool.call.arguments gen_ai.tool.call.result gen_ai.usage.input_tokens gen_ai.conversation.id
gen_ai.response.finish_reasons gen_ai.prompt.0.content gen_ai.completion.0.tool_calls.0.name events message metadata
input.value output.value llm.output_messages.0.message.role llm.output_messages.0.message.content ai.response.toolCalls
traceloop.entity.input mast.run.task mast.branch""".split()  # noqa: SIM905


@settings(max_examples=40)
@given(JSON_VALUES | BROKEN_JSON, st.sampled_from([0, 1, EPOCH_NS, 2**63 - 1]), st.sampled_from([0, EPOCH_NS]))
def test_no_value_and_no_time_makes_a_span_unreadable(value, start, end):
    spans = []
    for mark in MARKS:
        for attributes in (dict.fromkeys(KEYS, value), {}):
            events = (Event("gen_ai.choice", 0, {}, value), Event("gen_ai.tool.message", 0, {"content": value}))
            name, span_id = "autogen process", f"{len(spans) + 1:016x}"
            spans.append(Span(TRACE_ID, span_id, ROOT, name, start, end, attributes | mark, events=events))
    for span in spans:
        run = TracedRun(TRACE_ID, ENGINE)
        run.add([span])
        run.result("finished")
        assert run.is_run or "messaging.operation" in span.attributes
    assert read(spans)[0].spans == len(spans)


def test_a_history_nested_to_the_parsers_limit_costs_only_itself():
    trace = Trace()
    for depth in range(900, 1000, 3):
        nested = '[{"message": ' + '{"message": ' * depth + "1" + "}" * depth + "}]"
        trace.model(None, says(f"Reply {depth}"), more={"gen_ai.input.messages": nested})
    assert trace.read()[0].steps == len(trace.spans)


def test_an_alarm_needs_no_root_and_keeps_its_id_when_the_root_names_the_agent():
    trace, run = Trace().loop(), TracedRun(TRACE_ID, ENGINE)
    run.add(trace.spans[:-1])
    [live] = run.result("running").alarms
    run.add([trace.spans[-1], trace.root()])
    [final] = run.result("finished").alarms
    assert (live.agent, final.agent, final.id) == ("assistant", "support", live.id)


def test_a_finding_that_a_late_span_disproves_is_withdrawn():
    trace, run = Trace(), TracedRun(TRACE_ID, ENGINE)
    trace.model([user()], calls("c1", order="A"))
    late = [trace.tool("c1", "shipped"), trace.model(None, says())]
    run.add([trace.spans[0], trace.root()])
    assert modes(run.result("finished")) == ["3.1"]
    run.add(late)
    assert run.result("running").findings == run.result("finished").findings == []


class CountingEngine(Engine):
    """Counts the steps of every analysis that was begun."""

    def __init__(self):
        super().__init__()
        self.analyses = []

    def start(self, *given):
        self.analyses.append(super().start(*given))
        return self.analyses[-1]


def pages(count):
    trace = Trace()
    for page in range(count):
        trace.tool(f"c{page}", f"page {page}", arguments=f'{{"page": {page}}}')
    return trace.spans


@pytest.mark.parametrize(("step", "most_passes"), [(1, 1), (-1, 7)])
def test_live_work_is_linear_in_the_run_even_backwards(step, most_passes):
    engine = CountingEngine()
    run = TracedRun(TRACE_ID, engine)
    for span in pages(600)[::step]:
        run.add([span])
        run.result("running")
    assert run.result("finished").steps == 1200
    assert sum(len(analysis.steps) for analysis in engine.analyses) <= most_passes * 1200 + (step < 0) * 64 * 65


def test_a_stale_run_is_put_right_in_time():
    first, *rest = pages(200)
    run = TracedRun(TRACE_ID, ENGINE)
    run.add(rest)
    run.result("running", now=100.0)
    run.add([first])
    run.result("running", now=100.1)
    assert run.stale
    run.result("running", now=101.1)
    assert (run.stale, run.steps[0].span_id) == (False, first.span_id)


NAMES = st.sampled_from([None, "planner", "coder"])
TOOL_CALLS = st.builds(ToolCall, st.just("lookup"), st.sampled_from([None, "{}", '{"a": "b', "f3a9"]), CALL_IDS)
COMMON = {"name": NAMES, "to": NAMES, "tokens": st.integers(0, 9), "branch": st.integers(0, 1)} | dict.fromkeys(
    ("failed", "truncated", "opaque"), st.booleans()
)
ROLES = st.sampled_from(["system", "user", "assistant"])
MESSAGES = st.builds(
    Message, ROLES, TEXTS | st.none(), calls=st.lists(TOOL_CALLS, max_size=2).map(tuple), **COMMON
) | st.builds(
    Message, st.just("tool"), TEXTS | st.none(), call_id=CALL_IDS, tool=st.sampled_from([None, "lookup"]), **COMMON
)


@settings(max_examples=100)
@given(st.lists(MESSAGES, max_size=8), st.sampled_from([None, "limit", "answer"]), st.booleans())
def test_a_transcript_sent_as_spans_comes_back_the_same(messages, end_reason, resumed):
    transcript = Transcript(Run("run-1", "shop", "A task" if resumed else None, "ag2", resumed), messages, end_reason)
    spans = to_spans(transcript, EPOCH_NS)
    run = TracedRun("run-1", ENGINE)
    run.add(reversed(spans))
    run.result("finished")
    back = run.transcript
    for message in back.messages:
        message.span_id = message.time_ns = None
    assert (back, run.has_ended, {span.run_id for span in spans}) == (transcript, True, {"run-1"})
