import pytest

from mast_monitor.inputs.recognition import framework_of
from tests.support.scripts import flat, say, table, use, user
from tests.support.transcripts import jsonl, read

CODE = say("coder", "```python\nprint(42)\n```")
RAN = "exitcode: 0 (execution succeeded)\nCode output: 42"
PLAN = "We are working to address the following user request:\n\nFind the fare."


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        ([CODE, say("executor", RAN)], "ag2"),
        ([CODE, user(RAN, name="user_proxy")], "ag2"),
        ([CODE, say("executor", "The script ran, then exited with Unix exit code: 1")], "autogen"),
        ([say("lead", f"\n{PLAN}"), CODE, say("executor", RAN)], "magentic-one"),
        ([say("lead", f"Initial plan:\n\n{PLAN}")], "magentic-one"),
    ],
)
def test_a_framework_shows_in_its_own_words(turns, expected):
    assert framework_of(turns) == expected


QUOTED = {
    "no message": [],
    "by a person": [CODE, user(RAN), user(PLAN)],
    "by a person with a name": [CODE, user(RAN, name="Customer")],
    "by a tool": [CODE, use("agent", "read_log", {}, RAN), use("agent", "read_log", {}, PLAN)],
    "inside a sentence": [CODE, say("tutor", f"It prints {RAN}"), say("tutor", f"The prompt begins: {PLAN}")],
    "with no code before": [say("tutor", RAN)],
    "in a worker's prompt": [user(PLAN, name="lead"), say(None, PLAN)],
    "not captured": [CODE, say("executor", None)],
}


@pytest.mark.parametrize(**table(QUOTED))
def test_words_that_are_only_quoted_show_no_framework(turns):
    assert framework_of(flat(turns)) is None


@pytest.mark.parametrize(("named", "expected"), [({}, "ag2"), ({"framework": "metagpt"}, "metagpt")])
def test_a_transcript_is_recognised_unless_it_names_its_framework(named, expected):
    messages = [{"role": "assistant", "name": each.name, "content": each.text} for each in (CODE, say("proxy", RAN))]
    [transcript], problems = read(jsonl({"messages": messages} | named))
    assert (transcript.run.framework, problems) == (expected, [])
