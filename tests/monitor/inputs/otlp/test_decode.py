import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from mast_monitor.inputs.otlp.batch import MAX_NESTING, UndecodableError
from mast_monitor.inputs.otlp.decode import decode_logs, decode_traces
from mast_monitor.inputs.otlp.encode import logs_request, traces_request
from mast_monitor.inputs.spans import Event, Span

TRACE, SPAN = "ab" * 16, "cd" * 8

values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


def json_body(*spans):
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}).encode()


def protobuf_request(*texts):
    request = TracesData()
    spans = request.resource_spans.add().scope_spans.add().spans
    for text in texts:
        span = spans.add(trace_id=bytes.fromhex(TRACE), span_id=bytes.fromhex(SPAN))
        span.attributes.add(key="text").value.string_value = text
    return request


@given(values, st.none() | st.text(), st.booleans())
def test_a_span_survives_encoding_and_decoding(value, error, remote):
    events, links = (Event("e", 3, {"k": value}),), ((TRACE, SPAN),)
    span = Span(TRACE, SPAN, "ef" * 8, "n", 1, 2, {"k": value}, "shop", "2", "lib", events, error, links, remote)
    assert decode_traces(json.dumps(traces_request([span])).encode(), "json").spans == [span]


def test_json_ids_take_either_case_and_numbers_either_form():
    raw = {"traceId": TRACE.upper(), "spanId": SPAN.upper(), "startTimeUnixNano": 5, "endTimeUnixNano": "6", "new": 1}
    (span,) = decode_traces(json_body(raw), "json").spans
    assert (span.trace_id, span.span_id, span.start_ns, span.end_ns) == (TRACE, SPAN, 5, 6)


def test_protobuf_values_of_every_kind():
    request = protobuf_request("")
    span = request.resource_spans[0].scope_spans[0].spans[0]
    span.attributes.add(key="count").value.int_value = 0
    span.attributes.add(key="raw").value.bytes_value = b"hi"
    span.attributes.add(key="map").value.kvlist_value.values.add(key="a").value.array_value.values.add(bool_value=True)
    span.status.code = 2
    (decoded,) = decode_traces(request.SerializeToString(), "protobuf").spans
    assert decoded.attributes == {"text": "", "count": 0, "raw": "aGk=", "map": {"a": [True]}}
    assert decoded.error == ""


def test_half_an_emoji_costs_one_character():
    body = protobuf_request("a##b").SerializeToString().replace(b"##", "😀".encode()[:2])
    raw = {"traceId": TRACE, "spanId": SPAN, "attributes": [{"key": "text", "value": {"stringValue": "a\ud83db"}}]}
    for batch in (decode_traces(body, "protobuf"), decode_traces(json_body(raw), "json")):
        assert batch.spans[0].attributes == {"text": "a\ufffdb"}


def test_a_bad_span_costs_only_itself():
    deep = {"stringValue": "x"}
    for _ in range(MAX_NESTING + 1):
        deep = {"arrayValue": {"values": [deep]}}
    good = {"traceId": TRACE, "spanId": SPAN}
    bad = [7, good | {"spanId": "zz"}, good | {"traceId": "0" * 32}, good | {"attributes": [{"value": deep}]}]
    batch = decode_traces(json_body(*bad, good), "json")
    assert len(batch.spans) == 1
    assert batch.refused == {"malformed": 1, "id is not hex": 1, "invalid trace id": 1, "nested too deeply": 1}


def test_a_damaged_protobuf_span_costs_only_itself():
    body = protobuf_request("damaged", "whole").SerializeToString().replace(b"\x07damaged", b"\x7fdamaged")
    batch = decode_traces(body, "protobuf")
    assert ([span.attributes["text"] for span in batch.spans], batch.refused) == (["whole"], {"malformed": 1})


def test_a_log_record_has_one_identity_in_both_encodings():
    request = LogsData()
    records = request.resource_logs.add().scope_logs.add().log_records
    records.add(trace_id=bytes.fromhex(TRACE), span_id=bytes.fromhex(SPAN), event_name="e").body.string_value = "hi"
    records.add(event_name="outside any span")
    (record,) = decode_logs(request.SerializeToString(), "protobuf").spans
    assert (record.about, record.events[0].body) == (SPAN, "hi")
    assert decode_logs(json.dumps(logs_request([record])).encode(), "json").spans == [record]


@pytest.mark.parametrize("body", [b"{", b"[]", b'{"resourceSpans": 3}', b'{"resourceSpans": [1]}', b"[" * 100_000])
def test_a_body_that_is_not_otlp_is_refused(body):
    with pytest.raises(UndecodableError):
        decode_traces(body, "json")


@given(st.sampled_from(["name", "attributes", "events", "status", "links", "flags", "endTimeUnixNano"]), values)
def test_any_json_in_a_span_is_taken_or_counted(key, value):
    batch = decode_traces(json_body({"traceId": TRACE, "spanId": SPAN, key: value}), "json")
    assert len(batch.spans) + batch.refused.total() == 1
