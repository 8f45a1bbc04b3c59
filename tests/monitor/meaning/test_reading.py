import pytest

from mast_monitor.engine.analysis import Engine
from mast_monitor.meaning.novelty.sameness import is_same_outcome
from mast_monitor.steps import Message, Run, ToolCall, Transcript
from tests.support.scripts import call, flat, say, use, user


def steps_of(*turns):
    return Engine(detectors=()).analyse(Transcript(Run("run"), flat(turns))).steps


@pytest.mark.parametrize(
    ("tool", "arguments", "verb"),
    [
        ("get_refund", {}, "read"),
        ("mcp__shop__updateStatus", {}, "change"),
        ("bash", {"command": "cd app && git log --oneline | head -3 2>/dev/null"}, "read"),
        ("bash", {"command": "grep -r 'a > b' ."}, "read"),
        ("bash", {"command": "sed -i 's/a/b/' x.py"}, "change"),
        ("bash", {"command": "cat > x.py <<EOF\nimport os\nEOF"}, "change"),
        ("bash", {"command": "curl -X POST localhost/orders"}, "change"),
        ("bash", {"command": "CI=1 python -m pytest -q"}, "check"),
        ("bash", {"command": "./mystery"}, "run"),
        ("shell", {"command": ["bash", "-lc", "npm run build"]}, "check"),
        ("editor", {"command": "view", "path": "a"}, "read"),
        ("editor", {"command": "str_replace", "path": "a"}, "change"),
        ("http", {"method": "GET"}, "read"),
        ("execute", {"request": {"method": "DELETE"}}, "change"),
        ("query_db", {"query": "INSERT INTO t VALUES (1)"}, "change"),
        ("search", {"query": "delete a branch"}, "read"),
        ("python", {"code": "print(web_search('x'))"}, "read"),
        ("python", {"code": "final_answer(3)"}, "finish"),
        ("computer", {"action": "left_click"}, "steer"),
        ("TodoWrite", {}, "note"),
        ("transfer_to_sales", {}, "hand over"),
        ("transfer_money", {}, "change"),
        ("attempt_completion", {}, "finish"),
    ],
)
def test_what_a_call_does(tool, arguments, verb):
    assert steps_of(call("agent", tool, arguments))[0].verb == verb


def test_a_description_tells_what_a_name_does_not():
    tool = ToolCall("hae", "{}", description="Retrieves an order by its id.")
    assert steps_of(Message("assistant", "", calls=(tool,)))[0].verb == "read"


@pytest.mark.parametrize(
    ("tool", "text", "outcome"),
    [
        ("get", "Observation:\nError: no such table", "failed"),
        ("run", "<returncode>2</returncode>\n<output>\nusage\n</output>", "failed"),
        ("run", "<returncode>0</returncode>\n<output>\nfine\n</output>", "worked"),
        ("get", '{"status": 404, "body": ""}', "failed"),
        ("get", "Error 429: rate limit", "busy"),
        ("get", '{"state": "queued"}', "pending"),
        ("search", "No results for 'x'.", "empty"),
        ("read_file", "CI log\n" * 200 + "2 failed, 3 passed", "worked"),
        ("run_tests", "CI log\n" * 200 + "2 failed, 3 passed", "failed"),
        ("get_payment", '{"status": "declined"}', "worked"),
        ("pay", '{"status": "declined"}', "failed"),
    ],
)
def test_whether_a_call_worked(tool, text, outcome):
    assert steps_of(use("agent", tool, {}, text))[1].outcome == outcome


@pytest.mark.parametrize(
    ("reply", "kind"),
    [("<output>\na.py\n</output>", "result"), ("Observation: a.py", "result"), ("Thanks, what does it do?", "person")],
)
def test_the_reply_to_a_written_command_is_its_result_if_a_program_sent_it(reply, kind):
    last = steps_of(user("Look around."), say("agent", "```bash\nls\n```"), user(reply))[-1]
    assert (last.kind, last.agent) == (kind, "agent" if kind == "result" else "user")


def test_times_and_ids_do_not_make_an_outcome_new_unless_they_are_its_content():
    assert is_same_outcome("ok in 0.4s, run 9f1c2ab0", "ok in 1.25s, run 03be7f44")
    assert not is_same_outcome("3 rows", "4 rows")
    first, second = (" ".join(f"id {prefix}{row}c0ffee" for row in range(10)) for prefix in "ab")
    assert not is_same_outcome(first, second)


def test_a_repeat_counts_from_the_last_real_change():
    read = lambda: use("agent", "read_file", {"path": "a"}, "def tax(x):\n    return round(x * RATE)")  # noqa: E731
    others = [use("agent", "read_file", {"path": str(number)}, f"file {number}") for number in range(100)]
    edit = use("agent", "edit_file", {"path": "b"}, "ok")
    steps = steps_of(read(), others, read(), edit, read())
    assert [step.novelty.times for step in steps if "def tax" in step.legible] == [1, 2, 1]
