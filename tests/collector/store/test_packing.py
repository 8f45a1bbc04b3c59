"""Packing changes nothing that can be read back, and does its work once for each message."""

import json
from copy import deepcopy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mast_collector.store.packing.packer import Packer, with_all_parts
from mast_collector.store.packing.unpacker import Unpacker
from mast_monitor.inputs.redaction import Redactor
from mast_monitor.inputs.spans import Event, Span
from tests.support.analysis import packed, unpacked
from tests.support.long_runs import DIALECTS, Coder

BITS = ['"', "\\", '}, {"', '{"role"', "}]", "\n", "é", "😀", "\\ud83d", "\0", "x" * 300, "y\n" * 600, "t", "n"]
texts = st.lists(st.sampled_from(BITS), max_size=12).map("".join)
messages = st.lists(st.fixed_dictionaries({"role": texts, "content": texts}), max_size=12)
written = st.builds(json.dumps, messages, ensure_ascii=st.booleans(), indent=st.sampled_from([None, 1]))
values = st.recursive(
    st.none() | st.integers(-9, 9) | texts | messages | written | written.map(json.dumps),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=4,
)
keys = st.lists(st.sampled_from(["a", "0", "1", "2", "01", ""]), min_size=1, max_size=4).map(".".join)
attributes = st.dictionaries(keys, values, max_size=6)


def span_with(attributes, events=()):
    return Span("1" * 32, "2" * 16, None, "step", 1, 2, attributes, events=tuple(events))


def stored_bytes(spans):
    bodies = with_all_parts(message for span in spans for message in span.messages)
    return sum(map(len, bodies.values())) + sum(len(span.payload) for span in spans)


@given(attributes, st.lists(st.builds(Event, st.just("event"), st.just(1), attributes, values), max_size=2))
def test_any_span_comes_back_attribute_for_attribute_and_in_order(attributes, events):
    span = span_with(attributes | {"padding": "p" * 3000}, events)
    (back,) = unpacked(packed([span]))
    assert (back, list(back.attributes)) == (span, list(span.attributes))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_history_is_redacted_and_stored_once_and_comes_back_as_if_redacted_whole(dialect):
    coder, redactor, read = Coder("run", dialect, window=60_000, large=(9000, 9001)), Redactor(b"key"), []
    coder._opening[1]["content"] += " for ana@example.com"
    spans = coder.work(80)

    class Counting(Redactor):
        def value(self, value):
            read.append(len(value) if isinstance(value, str) else 0)
            return super().value(value)

        def text(self, text):
            read.append(len(text))
            return super().text(text)

    some = packed(spans, Packer(Counting(b"key")))
    for span in (expected := deepcopy(spans)):
        redactor.span(span)
    assert unpacked(some) == expected != spans
    assert coder.distinct_bytes < sum(read) < 8 * coder.distinct_bytes < sum(len(repr(span)) for span in spans)
    assert stored_bytes(some) < (2 if dialect == "events" else 1.5) * coder.distinct_bytes


def test_a_span_stays_small_however_long_its_history():
    history = [{"role": "user", "content": f"{number} " * 100} for number in range(5000)]
    (span,) = packed([span_with({"history": json.dumps(history)})])
    assert len(span.payload) < 1500


def test_a_plain_prompt_that_grows_is_not_stored_again():
    lines = [f"Observation {number}: {number**7}\n" for number in range(20_000)]
    spans = packed([span_with({"prompt": "".join(lines[:length])}) for length in range(19_000, 20_000, 100)])
    assert stored_bytes(spans) < 1.3 * stored_bytes(spans[-1:])


def test_a_lost_message_costs_only_its_attribute():
    (span,) = packed([span_with({"lost": "a" * 3000, "kept": "b" * 3000})])
    kept = span.messages[1]
    (back,) = Unpacker(lambda _: {kept.digest: kept.body}).spans([span.payload])
    assert back.attributes == {"kept": "b" * 3000}
