"""A backlog that takes several batches."""

from contextlib import closing
from types import SimpleNamespace

import pytest

from mast_collector.analysis import local_pipeline
from mast_collector.store.deletion import Deleter
from mast_collector.store.run_rows import read_rows
from tests.support.analysis import Bench, packed
from tests.support.runs import healthy, trace_id


def pipeline_of(bench):
    return local_pipeline.LocalPipeline(bench.database, bench.analyser, SimpleNamespace(count_spans=lambda *_: None))


def test_a_run_that_is_deleted_while_it_waits_does_not_come_back(store, monkeypatch):
    names = ["first", "deleted", "third", "fourth"]
    monkeypatch.setattr(local_pipeline, "SPANS_AT_ONCE", len(healthy("first")))
    with closing(Bench(store)) as bench:
        doomed = [trace_id("deleted")]  # once, as the first batch ends
        bench.announce = lambda _changes: doomed and Deleter(bench.database).delete_run(doomed.pop())
        pipeline = pipeline_of(bench)
        for name in names:
            pipeline.accept(packed(healthy(name)))
        pipeline.start()
        pipeline.stop()
        assert [name for name in names if bench.result(name)] == ["first", "third", "fourth"]
        assert pipeline.backlog == 0


@pytest.mark.parametrize("has_repeats", [False, True])
def test_each_span_is_taken_once_and_read_back_only_if_its_commit_held_a_repeat(store, monkeypatch, has_repeats):
    read_back, spans_after = [], local_pipeline.spans_after

    def noting(*arguments):
        spans, position = spans_after(*arguments)
        read_back.extend(spans)
        return spans, position

    monkeypatch.setattr(local_pipeline, "spans_after", noting)
    monkeypatch.setattr(local_pipeline, "SPANS_AT_ONCE", 7)
    runs = [healthy(number) for number in range(12)]
    with closing(Bench(store)) as bench:
        pipeline = pipeline_of(bench)
        for number, spans in enumerate(runs):
            pipeline.accept(packed(spans + runs[0][:1] if has_repeats and number == 2 else spans))
        pipeline.start()
        pipeline.stop()
        rows = bench.database.ask(read_rows, [trace_id(number) for number in range(12)])
        assert [row.spans for row in rows.values()] == [len(runs[0])] * 12
        assert 0 < len(read_back) <= 14 if has_repeats else read_back == []
