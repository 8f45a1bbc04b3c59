"""Problems through the API, on both databases."""

import itertools
from contextlib import closing

import pytest
from msgspec.structs import replace

from mast_collector.triage.problems import ranked_problems
from tests.support.analysis import Bench
from tests.support.collector import Collector, eventually
from tests.support.inbox import Inbox
from tests.support.page_runs import finish, healthy, priced, refund, spans, stuck, versioned, words

NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def hooks():
    with Inbox() as inbox:
        yield inbox


@pytest.fixture(scope="module", params=["sqlite", pytest.param("postgres", marks=pytest.mark.services)])
def shop(request, hooks, tmp_path_factory):
    settings = {"webhook_wait_seconds": 0, "webhook_interval_seconds": 0, "webhook_calls_per_minute": 6000}
    if request.param == "postgres":
        settings["database_url"] = request.getfixturevalue("postgres").new_database()
    with Collector(tmp_path_factory.mktemp("problems") / "data", webhook_url=hooks.url, **settings) as running:
        yield running
        assert "Traceback" not in running.log


@pytest.fixture
def service():
    return f"service {next(NUMBERS)}"


def run(shop, service, messages, version=None, **attributes):
    return finish(shop, versioned(spans(f"run-{next(NUMBERS)}", messages, service, **attributes), version))


def problems(shop, service, **query):
    return shop.http.get("/api/v1/problems", params={"service": service} | query).raise_for_status().json()["problems"]


def set_state(shop, problem, state, **more):
    return shop.http.put(f"/api/v1/problems/{problem['id']}", json={"state": state} | more).status_code


def regressions_told(hooks, service):
    return [post.json for post in hooks.posts if (post.json["service"], post.json["event"]) == (service, "regression")]


def test_a_problem_sums_its_runs_users_versions_and_waste(shop, service):
    runs = [
        run(shop, service, priced(stuck("find_order", times)), version, **{"user.id": user})
        for times, version, user in [(4, "1.0", "ann"), (6, "1.1", "ann"), (5, "1.1", "bob")]
    ]
    run(shop, service, priced(healthy()), "1.1")
    run(shop, service, healthy())
    assert [(one["cost"], one["models"]) for one in runs] == [(cost, ["gpt-4o"]) for cost in (1.25, 1.75, 1.5)]
    waste = sum(one["cost_after_alarm"] for one in runs)
    assert 0 < waste < 4.5

    [problem] = problems(shop, service)
    assert (problem["runs"], problem["users"], problem["versions"]) == (3, 2, {"1.1": 2, "1.0": 1})
    assert (problem["cost"], problem["cost_after_alarm"], problem["state"]) == (4.5, waste, "open")
    assert problem["first_seen"] < problem["last_seen"] and problem["trend"] == [0] * 23 + [3]
    assert len(shop.runs(problem=problem["id"])) == 3

    def examples():
        return [one["run_id"] for one in shop.http.get(f"/api/v1/problems/{problem['id']}").json()["examples"]]

    assert examples() == [runs[n]["run_id"] for n in (1, 2, 0)]
    for one, right in [(runs[0], True), (runs[1], False)]:
        mark = {"run_id": one["run_id"], "finding_id": one["findings"][0]["id"], "right": right}
        shop.http.put("/api/v1/marks", json=mark).raise_for_status()
    assert examples() == [runs[n]["run_id"] for n in (0, 2, 1)]

    overview = words(shop.http.get("/", params={"service": service}).text)
    assert "Leaves out 1 run with no known price" in overview and f"$5.00 ${waste:.2f}" in overview
    assert "1.1 2 of 3 67% 21% to 94%" in words(shop.http.get(f"/problems/{problem['id']}").text)
    assert shop.metric("mast_cost_dollars_total", service=service) == 5
    assert shop.metric("mast_cost_after_alarm_dollars_total", service=service) == waste
    assert shop.metric("mast_problem_cost_after_alarm_dollars", problem=problem["id"]) == waste
    assert shop.metric("mast_unpriced_runs_total", service=service) == 1


def test_a_chain_is_one_problem(shop, service):
    findings = run(shop, service, refund())["findings"]
    alarms = [one for one in findings if one["severity"] != "info"]
    heads = [one for one in alarms if one["follows"] not in {other["id"] for other in alarms}]
    assert len(heads) < len(alarms)
    found = [one for one in problems(shop, service) if one["severity"] != "info"]
    assert {one["signature"] for one in found} == {one["signature"] for one in heads}
    assert (found[0]["cost"], found[0]["cost_after_alarm"]) == (None, None)


def test_a_run_that_has_a_problem_twice_counts_once_by_the_worse(store):
    with closing(Bench(store)) as bench:
        bench.add_to_each_result(lambda first: [replace(first, id="later", severity="critical", raised_at=99)])
        bench.send(spans("twice", priced(stuck("find_order"))))
        [problem] = bench.database.ask(ranked_problems, 0, 10)
    assert (problem.runs, sum(problem.trend), problem.severity, problem.cost) == (1, 1, "critical", 1.75)
    assert problem.cost_after_alarm > 0


def test_problems_are_ranked_by_harm_and_then_by_state(shop, service):
    for _ in range(2):
        run(shop, service, stuck("frequent", 4))
    run(shop, service, stuck("rare", 4))
    run(shop, service, priced(stuck("costly", 30)))

    def order():
        summaries = [one["examples"][0]["summary"] for one in problems(shop, service)]
        return [tool for summary in summaries for tool in ("costly", "frequent", "rare") if tool in summary]

    assert order() == ["costly", "frequent", "rare"]
    costly, _, rare = problems(shop, service)
    assert set_state(shop, costly, "resolved") == set_state(shop, rare, "resolved") == 204
    run(shop, service, stuck("rare", 4))
    assert order() == ["rare", "frequent", "costly"]
    assert [one["id"] for one in problems(shop, service, state="resolved")] == [costly["id"]]


def test_a_resolved_problem_that_comes_back_is_told_of_once(shop, hooks, service):
    begun = spans(f"begun-{service}", stuck("find_order"), service)
    shop.send(begun[:2])
    run(shop, service, stuck("find_order"))
    [problem] = problems(shop, service)
    assert set_state(shop, problem, "resolved") == 204
    finish(shop, begun)
    run(shop, f"another {service}", stuck("find_order"))
    assert problems(shop, service)[0]["state"] == "resolved"
    assert shop.metric("mast_problems_regressed", service=service) == 0

    back = run(shop, service, stuck("find_order"))
    last = run(shop, service, stuck("find_order"))
    eventually(lambda: any(last["run_id"] == one["run_id"] for post in hooks.posts for one in post.json["alarms"]))
    [told] = eventually(lambda: regressions_told(hooks, service))
    assert told["problem_url"] == f"{shop.url}/problems/{problem['id']}" and told["title"].startswith("Regressed")
    assert [alarm["run_id"] for alarm in told["alarms"]] == [back["run_id"]]
    [problem] = problems(shop, service, state="regressed")
    assert problem["resolved_at"] < problem["regressed_at"]

    for muted in (True, False):
        shop.http.put("/api/v1/mutes", json={"service": service, "signature": problem["signature"], "muted": muted})
        assert shop.metric("mast_problems_regressed", service=service) == (not muted)
    assert set_state(shop, problem, "open") == 204
    assert (problems(shop, service)[0]["state"], shop.metric("mast_problems_regressed", service=service)) == ("open", 0)


@pytest.mark.parametrize(
    ("seen", "fixed_in", "harmless", "regressing"),
    [
        (["1.9"], "1.10", ["1.9", "1.9.1", "1.10rc1"], "1.10"),
        (["v2"], "v3", ["v1"], "v4"),
        (["9abc123", "1234567"], "0fe11aa", ["1234567", "9abc123"], "0000001a"),
        (["old", "fix", "later"], "fix", ["old"], "later"),
        (["1.0"], "2.0", [], None),
    ],
)
def test_resolved_as_of_a_version_only_that_and_later_ones_reopen_it(
    shop, service, seen, fixed_in, harmless, regressing
):
    for version in seen:
        run(shop, service, stuck("find_order") if version == seen[0] else healthy(), version)
    assert set_state(shop, problems(shop, service)[0], "resolved", version=f" {fixed_in} ") == 204
    for version in harmless:
        run(shop, service, stuck("find_order"), version)
    assert [(one["state"], one["resolved_in"]) for one in problems(shop, service)] == [("resolved", fixed_in)]
    run(shop, service, stuck("find_order"), regressing)
    assert problems(shop, service)[0]["state"] == "regressed"


def test_a_regression_ends_with_the_run_that_showed_it(shop, service):
    run(shop, service, stuck("find_order"))
    set_state(shop, problems(shop, service)[0], "resolved")
    back = run(shop, service, stuck("find_order"))
    assert problems(shop, service)[0]["state"] == "regressed"
    shop.http.delete(f"/api/v1/runs/{back['run_id']}").raise_for_status()
    assert problems(shop, service)[0]["state"] == "resolved"


def test_a_faulty_change_is_refused(shop, service):
    run(shop, service, stuck("find_order"))
    [problem] = problems(shop, service)
    assert set_state(shop, {"id": problem["id"] + "0"}, "resolved") == set_state(shop, {"id": "%00"}, "open") == 404
    assert set_state(shop, problem, "regressed") == set_state(shop, problem, "resolved", version=2) == 422
    assert set_state(shop, problem, "open", version="2") == 400
    assert problems(shop, service)[0]["state"] == "open"


def test_two_versions_are_compared_with_intervals(shop, service):
    for version, failing in [("1.0", 12), ("1.1", 1)]:
        scripts = [stuck("find_order") if number < failing else healthy() for number in range(20)]
        made = [spans(f"run-{next(NUMBERS)}", script, service) for script in scripts]
        shop.send(versioned([span for one in made for span in one], version))
        shop.finished_runs(20, service=service, version=version)
    text = words(shop.http.get("/compare", params={"service": service}).text)
    assert "1.3 Step repetition 60% 39% to 78% 12 of 20 runs 5.0% 0.9% to 24% 1 of 20 runs <0.001 better" in text
    assert "has no closed run of 9" in words(shop.http.get("/compare", params={"service": service, "after": 9}).text)
