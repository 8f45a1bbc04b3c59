"""`replay`, `export` and `compare` on the store of a real collector."""

import shutil

import pytest

from tests.support import runs
from tests.support.cli import mast_monitor
from tests.support.collector import Collector

pytestmark = pytest.mark.slow

LOOP, CLEAN, CUT_SHORT = map(runs.trace_id, ("loop", "clean", "cut short"))
LENIENT = "MAST_EXEMPT_TOOLS", "find_order"


def in_version(version, spans):
    for span in spans:
        span.version = version
    return spans


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with Collector(tmp_path_factory.mktemp("stored") / "data", idle_seconds=0.5) as collector:
        collector.send([*runs.looping("loop"), *runs.healthy("clean"), *runs.looping("cut short", "depot")[:-2]])
        for number in range(8):
            collector.send(in_version("1", runs.looping(("old", number), "desk")))
            collector.send(in_version("2", runs.healthy(("new", number), "desk")))
        collector.finished_runs(18)
        collector.wait_for(CUT_SHORT, "abandoned")
    return collector.data_dir


def replayed(store, *options):
    outcome = mast_monitor("replay", "--data-dir", store, "--json", *options)
    assert outcome.code == 0, outcome.err
    return {result["run_id"]: result for result in outcome.results}


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ([], 19),
        (["--run", LOOP, "--run", CLEAN], 2),
        (["--service", "depot"], 1),
        (["--since", "2026-09-21", "--until", "2026-09-22t00:00:00z"], 19),
        (["--until", "2026-09-21"], 0),
        (["--since", "1s"], 0),
    ],
)
def test_selection(store, options, count):
    results = replayed(store, *options)
    assert len(results) == count
    assert not any(result["appeared"] or result["vanished"] for result in results.values())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--run", "absent"], "no stored run matches the id absent"),
        (["--since", "01/02/2026"], "'01/02/2026' is no time"),
        (["file.jsonl", "--save"], "are for stored runs"),
    ],
)
def test_a_wrong_selection_is_refused(store, options, cause):
    outcome = mast_monitor("replay", "--data-dir", store, *options)
    assert (outcome.code, cause in outcome.err) == (2, True)


def test_other_settings_change_the_store_only_when_saved(store, tmp_path, monkeypatch):
    copy = shutil.copytree(store, tmp_path / "copy")
    monkeypatch.setenv(*LENIENT)
    assert "VANISHED WARNING 1.3" in mast_monitor("replay", "--data-dir", copy, "--run", LOOP).out
    assert "1.3" in [finding["mode"] for finding in replayed(copy, "--run", LOOP, "--save")[LOOP]["vanished"]]
    assert not replayed(copy, "--run", LOOP)[LOOP]["vanished"]
    monkeypatch.delenv(LENIENT[0])
    assert [run_id for run_id, result in replayed(copy).items() if result["appeared"]] == [LOOP]


@pytest.mark.parametrize("format", ["otlp", "transcript"])
def test_an_export_replays_to_the_same_findings(store, tmp_path, format):
    def essence(results):
        return {r["run_id"]: (r["status"], r["service"], r["steps"], r["findings"], r["blame"]) for r in results}

    path = tmp_path / "export.jsonl.gz"
    assert mast_monitor("export", "--data-dir", store, "--format", format, "-o", path).code == 0
    printed = mast_monitor("export", "--data-dir", store, "--format", format).out.encode()
    stored = essence(replayed(store).values())
    assert stored[LOOP][3]
    assert essence(mast_monitor("replay", path, "--json").results) == stored
    assert essence(mast_monitor("replay", "-", "--json", stdin=printed).results) == stored


def test_an_export_of_nothing_keeps_the_earlier_file(store, tmp_path):
    path = tmp_path / "export.jsonl"
    path.write_text("earlier")
    assert mast_monitor("export", "--data-dir", store, "--service", "absent", "-o", path).code == 2
    assert path.read_text() == "earlier"


@pytest.mark.parametrize("command", [("export", "-o"), ("replay", "--junit"), ("judge", "export", "-o")])
def test_an_output_never_overwrites_the_store(store, command):
    outcome = mast_monitor(*command, store / "mast.db", "--data-dir", store)
    assert (outcome.code, "is among the runs to read" in outcome.err) == (2, True)
    assert len(replayed(store)) == 19


def test_two_versions(store):
    [result] = mast_monitor("compare", "1", "2", "--versions", "--data-dir", store, "--json").results
    change = result["modes"][0]
    assert (change["mode"], change["before"]["flagged"], change["after"]["flagged"]) == ("1.3", 8, 0)
    assert change["verdict"] == "better"
