import contextlib

import pytest

import mast_tracer
from tests.support.collector import Collector, eventually, free_port


def talk_until(done):
    eventually(lambda: mast_tracer.message("a", "again") or done())


def test_it_is_off_by_default(traced):
    assert mast_tracer.lifecycle._guard is None


def test_a_stop_is_an_ordinary_exception_that_names_the_finding(traced):
    mast_tracer.init(stop_on=["1.3"])
    traced.flag()
    with (
        pytest.raises(Exception, match=r"Step repetition \(1.3\). It loops.") as raised,
        mast_tracer.run("task") as run,
    ):
        talk_until(lambda: False)

    assert isinstance(raised.value, mast_tracer.RunStopped)
    assert raised.value.finding.run_id == run.id
    assert traced.spans("run")[0]["mast.run.end_reason"] == "cancelled"


@pytest.mark.parametrize("swallowed", [Exception, BaseException])
def test_a_loop_that_swallows_the_stop_still_ends_in_it(traced, swallowed):
    mast_tracer.init(stop_on="1.3")
    traced.flag()
    turns = []
    with pytest.raises(Exception, match="stopped run"), mast_tracer.run("task"):
        assert traced.guard_knows.wait(60)
        for turn in range(100):
            turns.append(turn)
            with contextlib.suppress(swallowed):
                mast_tracer.message("a", "again")

    assert not traced.steps()
    assert len(turns) == (2 if swallowed is Exception else 100)


def test_other_modes_and_mere_information_reach_on_finding_once_and_stop_nothing(traced, caplog):
    told = []
    mast_tracer.init(stop_on=["1.3"], on_finding=lambda finding: told.append(finding.mode) or 1 / 0)
    traced.flag("2.1")
    traced.flag("1.3", "info")
    with mast_tracer.run("task"):
        talk_until(traced.guard_knows.is_set)
        mast_tracer.message("a", "still going")

    assert told == ["2.1", "1.3"]
    assert "on_finding raised" in caplog.text


def test_on_finding_can_stop_the_run(traced):
    def decide(finding):
        raise mast_tracer.RunStopped(finding)

    mast_tracer.init(on_finding=decide)
    traced.flag("2.1")
    with pytest.raises(mast_tracer.RunStopped), mast_tracer.run("task"):
        talk_until(lambda: False)


def test_on_finding_hears_of_a_finding_that_follows_the_end(traced):
    told = []
    mast_tracer.init(on_finding=told.append)
    with mast_tracer.run("task") as run:
        pass
    traced.flag("3.1")

    assert eventually(lambda: told)[0].run_id == run.id


def test_the_run_goes_on_while_the_collector_is_away(traced, caplog):
    mast_tracer.init(endpoint=f"127.0.0.1:{free_port()}", stop_on=["1.3"])
    with mast_tracer.run("task"):
        talk_until(lambda: "runs go on unguarded" in caplog.text)
        mast_tracer.message("a", "still going")
    mast_tracer.shutdown(0)


@pytest.mark.slow
def test_a_real_collector_stops_only_the_run_that_loops_for_a_token_that_may_only_send(traced, tmp_path):
    sender_token = "sender-token-0123456789"
    with Collector(tmp_path / "data", token="reader-token-0123456789", ingest_token=sender_token) as collector:
        mast_tracer.init(endpoint=collector.url, token=sender_token, stop_on=["1.3"])
        with mast_tracer.run("Answer the customer"):
            with pytest.raises(mast_tracer.RunStopped), mast_tracer.run("Find the order"):
                eventually(lambda: mast_tracer.tool_call("a", "find_order", {"id": 7}, "No such order"))
            mast_tracer.message("a", "I could not find your order.")
        mast_tracer.flush(60)
