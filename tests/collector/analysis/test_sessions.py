"""However a session's turns arrive, they end with the findings of a replay."""

import random

import pytest

from mast_collector.store.deletion import Deleter
from mast_collector.store.runs import mark_due, result_of
from mast_monitor.detectors.settings import DetectorSettings
from mast_monitor.engine.analysis import Engine
from mast_monitor.engine.replay_sessions import analyse_all
from mast_monitor.inputs.assembly.to_spans import to_spans
from tests.support.analysis import GRACE, Bench
from tests.support.runs import START_NS
from tests.support.sessions import CANNED, RULES, TALKS, TOPICS, Turn, transcripts
from tests.support.transcripts import jsonl, read

ENGINE = Engine(DetectorSettings(tool_prerequisites=RULES))


@pytest.fixture
def bench(store):
    bench = Bench(store, ENGINE)
    yield bench
    bench.close()


def spans_of(turns, session="chat"):
    runs, _ = read(jsonl(*transcripts(turns, session)))
    return [to_spans(run, START_NS + number * 10**9) for number, run in enumerate(runs)]


def stored(bench, turns):
    with bench.database.read() as connection:
        return [result_of(connection, spans[0].run_id) for spans in turns]


def replayed(turns):
    return [run.result for run in analyse_all((("file", spans) for spans in reversed(turns)), ENGINE)]


def one_after_another(bench, turns):
    for spans in turns:
        bench.send(spans)
        bench.wait(GRACE)


def all_at_once(bench, turns):
    bench.send([span for spans in turns for span in spans])


def last_first(bench, turns):
    one_after_another(bench, turns[::-1])


def shuffled(bench, turns):
    spans = [span for spans in turns for span in spans]
    random.Random(0).shuffle(spans)
    for start in range(0, len(spans), 40):
        bench.send(spans[start : start + 40])
    bench.restart()


@pytest.mark.parametrize("arrive", [one_after_another, all_at_once, last_first, shuffled])
def test_live_is_as_replay(arrive, bench):
    sessions = [spans_of(talk.turns, name) for name, talk in TALKS.items()]
    arrive(bench, [spans for turns in sessions for spans in turns])
    bench.wait(GRACE)

    for turns in sessions:
        assert stored(bench, turns) == replayed(turns)
    if arrive in (one_after_another, all_at_once):
        raised = [finding for change in bench.changes for finding in change.raised if finding.is_alarm]
        assert sorted(each.mode for each in raised) == sorted(m for talk in TALKS.values() for _, m in talk.alarms)


def test_a_turn_that_overlaps_an_open_one_raises_nothing_on_a_guess(bench):
    first, second, third = spans_of(TALKS["a refund after a check"].turns)
    bench.send([first[0], *second, *third])
    bench.wait(GRACE)
    [result] = stored(bench, [third])
    assert (result.status, [spot.missing for spot in result.unchecked]) == ("finished", ["earlier turns"])

    bench.send(first[1:])
    bench.wait(GRACE)
    assert (stored(bench, [third])[0].unchecked, bench.raised()) == ([], [])


def test_a_deleted_turn_is_unknown_and_not_absent(bench):
    first, _, last = turns = spans_of(TALKS["a refund after a check"].turns)
    one_after_another(bench, [first, last])
    Deleter(bench.database).delete_run(first[0].run_id)
    with bench.database.write() as connection:
        mark_due(connection, [last[0].run_id])
    bench.wait(GRACE)
    assert (stored(bench, turns)[-1].findings, bench.raised()) == ([], [])


def test_a_late_turn_has_only_its_neighbours_analysed_again(bench):
    turns = spans_of([Turn(f"Question {number}", f"Answer {number}.") for number in range(40)])
    all_at_once(bench, turns[:10] + turns[11:])
    bench.wait(GRACE)
    assert len(bench.changes) <= 4 * len(turns)

    bench.changes.clear()
    one_after_another(bench, [turns[10]])
    assert {change.result.run_id for change in bench.changes} == {f"chat-{number}" for number in range(10, 19)}


def test_a_growing_finding_is_announced_once(bench):
    one_after_another(bench, turns := spans_of([Turn(asked, CANNED) for asked in TOPICS]))
    assert (bench.raised(), stored(bench, turns)[2].findings[0].later_turns) == (["1.3"], 2)
