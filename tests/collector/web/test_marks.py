import json
import subprocess

import pytest

from mast_monitor.taxonomy import MODES
from tests.support.collector import MAST_MONITOR, Collector
from tests.support.page_runs import finish, healthy, looping, spans, stuck, words
from tests.support.services import Postgres


@pytest.fixture(scope="module", params=["sqlite", pytest.param("postgres", marks=pytest.mark.services)])
def store(request, tmp_path_factory):
    if request.param == "sqlite":
        yield request.getfixturevalue("site")
        return
    folder = tmp_path_factory.mktemp("postgres") / "data"
    with Postgres() as postgres, Collector(folder, database_url=postgres.new_database()) as running:
        yield running


def put(store, route, **body):
    return store.http.put(f"/api/v1/{route}", json=body).status_code


def loop_of(run):
    return next(finding for finding in run["findings"] if finding["mode"] == "1.3")


def mark(store, run, right):
    assert put(store, "marks", run_id=run["run_id"], finding_id=loop_of(run)["id"], right=right) == 204


def labels(store, service):
    return [json.loads(line) for line in store.http.get("/api/v1/labels", params={"service": service}).iter_lines()]


def test_marks_give_precision_and_labels(store):
    for number in range(4):
        store.send(spans(f"marked-{number}", looping(), "marked"))
    first, second, third, fourth = sorted(store.finished_runs(4, service="marked"), key=lambda run: run["run_id"])
    for run, right in [(first, False), (first, True), (second, True), (third, False), (fourth, True), (fourth, None)]:
        mark(store, run, right)
    assert put(store, "outcomes", run_id="marked-0", failed=True) == 204

    rows = store.http.get("/api/v1/precision?service=marked").json()["detectors"]
    [row] = [row for row in rows if row["mode"] == "1.3"]
    assert (row["findings"], row["right"], row["wrong"]) == (4, 2, 1)
    assert [row["precision"], row["low"], row["high"]] == pytest.approx([2 / 3, 0.208, 0.939], abs=0.001)
    assert "4 2 1 67% 21% to 94%" in words(store.http.get("/detectors?service=marked").text)
    seen, unsure = {"1.3": loop_of(first)["raised_at"]}, [mode for mode in MODES if mode != "1.3"]
    assert labels(store, "marked") == [
        {"id": "marked-0", "modes": seen, "unsure": unsure, "success": False},
        {"id": "marked-1", "modes": seen, "unsure": unsure, "success": None},
        {"id": "marked-2", "modes": {}, "unsure": unsure, "success": None},
    ]


def test_blame_shows_for_an_unflagged_run_only_while_it_is_marked_as_failed(store):
    run = finish(store, spans("quiet", stuck("find_order", 1), "quiet"))
    assert run["blame"]["has_evidence"] and not run["findings"]
    for failed in (False, True, False):
        assert put(store, "outcomes", run_id="quiet", failed=failed) == 204
        assert ('id="blame"' in store.http.get("/runs/quiet").text) == failed
        assert len(labels(store, "quiet")) == failed


def test_a_mute_holds_for_one_service(store):
    store.send(spans("loud", looping(), "loud"))
    signature = loop_of(finish(store, spans("hushed", looping(), "hushed")))["signature"]

    def is_muted(service):
        listed = any(one["service"] == service for one in store.http.get("/api/v1/mutes").json()["mutes"])
        for address in (f"/?service={service}", f"/runs/{service}", f"/detectors?service={service}"):
            assert (">Unmute</button>" in store.http.get(address).text) == listed
        return listed

    for muted in (True, True, False):
        assert put(store, "mutes", service="hushed", signature=signature, muted=muted) == 204
        assert (is_muted("hushed"), is_muted("loud")) == (muted, False)


def test_what_does_not_exist_cannot_be_marked_or_muted(store):
    finish(store, spans("plain", healthy(), "plain", **{"gen_ai.conversation.id": "chat"}))
    assert put(store, "marks", run_id="plain", finding_id="", right=True) == 404
    assert put(store, "outcomes", run_id="\0", failed=True) == 404
    assert put(store, "mutes", service="plain", signature="typo", muted=True) == 404
    assert put(store, "marks", run_id="plain", finding_id="x", right="yes") == 422
    assert 'id="run-plain"' in store.http.get("/runs?q=ORDER&session=chat").text
    assert "turn 1 of 1" in store.http.get("/runs/plain").text


@pytest.mark.slow
def test_eval_reads_the_labels_beside_an_export(collector, tmp_path):
    for run_id, right in [("a", True), ("b", False)]:
        mark(collector, finish(collector, spans(run_id, looping())), right)
    (tmp_path / "labels.jsonl").write_bytes(collector.http.get("/api/v1/labels").content)

    def command(*arguments):
        return subprocess.run([MAST_MONITOR, *arguments], cwd=tmp_path, check=True, capture_output=True).stdout

    (tmp_path / "runs.jsonl").write_bytes(command("export", "--data-dir", collector.data_dir))
    scores = json.loads(command("eval", "runs.jsonl", "--labels", "labels.jsonl", "--json"))
    assert scores["detectors"]["modes"]["1.3"]["precision"]["value"] == 0.5
