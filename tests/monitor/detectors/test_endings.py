import pytest

from tests.support.scripts import alarms, analyse, call, changed, say, table, use, user

ASK = user("Find a plumber in Leeds and book a visit.")
LOOK_UP = use("agent", "search", {"query": "plumber Leeds"}, "Drip & Co, Mill Road")
SCRIPT = "```python\nprint(6 * 7)\n```"
RAN = say("executor", "exitcode: 0 (execution succeeded)\nCode output: 42")

EARLY = {
    "a stop word while a named agent owes an answer": [
        say("engineer", "Here is the first file."),
        say("tester", "Engineer, please post the second file."),
        say("manager", "TERMINATE"),
    ],
    "a notice of the cost limit": [LOOK_UP, say("agent", "Exit due to cost limit")],
    "a provider's error in the agent's name": [LOOK_UP, say("agent", "API Error: 400 prompt is too long")],
    "no turn at all": [],
    "an error": [use("agent", "book", {}, "Error: calendar is locked")],
    "an error in JSON": [use("agent", "book", {}, '{"error": "calendar is locked"}')],
    "an error that only the span reports": [use("agent", "book", {}, None, failed=True)],
    "a call that is never run": [LOOK_UP, call("agent", "book", {"who": "Drip"})],
    "a look-up that nobody reports": [LOOK_UP],
    "an empty answer": [LOOK_UP, say("agent", "")],
    "a promise": [LOOK_UP, say("agent", "I found one. Let me book the visit.")],
    "a promise to hand over": [
        say("agent", "I'm going to connect you with our booking team. Thanks for your patience!")
    ],
    "a hand-over in the present tense": [say("agent", "Sure, I'm forwarding this to the booking desk now.")],
    "a promise that a person acknowledges": [say("agent", "Let me put you through to the desk."), user("Ok.")],
    "a lead-in to nothing": [LOOK_UP, say("agent", "The next thing to do is to book the visit:")],
    "a plea to wait": [say("agent", "One moment while I look into it.")],
    "a promise in German": [say("agent", "Gern. Einen Moment, ich suche einen Termin.")],
    "a promise in Chinese": [say("agent", "好的，请稍等。")],  # noqa: RUF001
    "a call written as text": [say("agent", '{"name": "search", "arguments": {"query": "plumber"}}')],
    "an action without its observation": [say("agent", "Thought: I need one.\nAction: search\nAction Input: plumber")],
    "an exception in the agent's name": [LOOK_UP, say("agent", "openai.RateLimitError: quota exceeded")],
    "code to run, and the stop word": [say("agent", f"Run this and send me the output.\n{SCRIPT}\nTERMINATE")],
    "giving up": [LOOK_UP, say("agent", "This is too hard. I give up.")],
    "work for an agent that never speaks": [LOOK_UP, say("agent", "Please book Drip & Co.", "booker")],
    "a request by name": [say("planner", "Search first."), LOOK_UP, say("agent", "Planner, please pick a day.")],
    "work that is said to be under way": [say("agent", "Searching the directory now...")],
    "a promise to write what was asked for": [user("Draft a note to them."), say("agent", "I will draft it.")],
    "a go-ahead": [LOOK_UP, say("agent", "Shall I book Drip & Co?"), user("Yes, go ahead.")],
    "a limit notice": [LOOK_UP, say("agent", "Agent stopped due to iteration limit or time limit.")],
}
EARLY["a reply at the output limit"] = [say("agent", "It is Drip & Co.", finish_reason="length")]
EARLY["a structured answer with no values"] = [LOOK_UP, say("agent", '{"name": null, "day": null}')]
EARLY["giving up through the finish tool"] = [LOOK_UP, use("agent", "finish", {"status": "failed"}, "ok")]
HEALTHY = {
    "a yes to a closing question": [say("agent", "Try Drip & Co. Does that help?"), user("Yes.")],
    "a person who will do it alone": [say("agent", "Try Drip & Co."), user("Ok, I'll go ahead and call them myself.")],
    "a person who confirms receipt": [say("agent", "Try Drip & Co."), user("Great, I confirm I got it.")],
    "a person addressed by name": [say("scout", "Drip & Co."), say("lead", "Sam, please call them.")],
    "a letter that ends on a promise": [user("Write a reply to Tom."), say("agent", "Hi Tom, I'll look into it.")],
    "a promise of updates": [use("agent", "open_ticket", {}, "7"), say("agent", "I'll send you an update by mail.")],
    "advice to wait": [say("agent", "Please wait ten minutes and run the tap.")],
    "advice to hold": [say("agent", "Please hold the reset button.")],
    "a refusal by policy": [say("agent", "I cannot complete this task: our policy rules out bookings.")],
    "giving up in quotes": [say("agent", "Never say 'I give up' to a leak.")],
    "an error that is explained": [user("What is a KeyError?"), say("agent", "KeyError: the key is missing.")],
    "JSON that only resembles a call": [say("agent", '{"name": "book", "parameters": ["day"]}')],
    "a short answer": [say("agent", "Drip & Co on Mill Road.")],
    "a closing question": [LOOK_UP, say("agent", "Drip & Co has a slot. Shall I book it?")],
    "an offer": [LOOK_UP, say("agent", "Drip & Co is near. Let me know if you want more.")],
    "a conditional promise": [LOOK_UP, say("agent", "Send me your address and I'll book the visit.")],
    "a promise that waits on the person": [LOOK_UP, say("agent", "Once you pick a day, I will book it.")],
    "a promise for later": [LOOK_UP, say("agent", "All noted. I'll check on it tomorrow.")],
    "a request to the person": [say("agent", "Please tell me your postcode.")],
    "a refusal": [say("agent", "I can't book visits, but Drip & Co takes calls.")],
    "an error that is reported": [use("agent", "book", {}, "Error: locked"), say("agent", "The calendar is locked.")],
    "a hand-over to a person": [use("agent", "transfer_to_human", {}, "ok")],
    "a hand-over, then its notice": [use("agent", "escalate", {}, "ok"), say("agent", "I'm transferring you now.")],
    "a final-answer tool": [LOOK_UP, call("agent", "final_answer", {"answer": "Drip"})],
    "structured output": [LOOK_UP, call("agent", "PlumberChoice", {"name": "Drip"})],
    "a last action that succeeds": [LOOK_UP, use("agent", "book_visit", {}, "Booked for Monday")],
    "a person who leaves content": [LOOK_UP, say("agent", "Try Drip & Co."), user("Great, I'll do it. Bye!")],
    "a person who declines": [LOOK_UP, say("agent", "Shall I book?"), user("No, don't go ahead.")],
    "a last message that was not captured": [LOOK_UP, say("agent", None)],
    "a message that was cut": [say("agent", "It is done. Let me check", truncated=True)],
    "spans of tools alone": changed(LOOK_UP, span_id="a1"),
    "a reviewer's last remark": [say("coder", SCRIPT), say("reviewer", "Fine. Please add a test some time.", "coder")],
    "a draft that ends on a promise of its own": [say("agent", 'Send this:\n\n"Dear Sam, I will call you."')],
}


@pytest.mark.parametrize(**table(EARLY))
def test_an_early_stop(turns):
    assert [mode for mode in alarms(ASK, turns) if mode != "2.6"] == ["3.1"]


@pytest.mark.parametrize(**table(HEALTHY))
def test_a_proper_ending(turns):
    assert alarms(ASK, turns) == []


@pytest.mark.parametrize(
    ("last", "end", "severity"),
    [
        (LOOK_UP, "limit", "warning"),
        (say("agent", "Next I will call them."), "limit", "warning"),
        (say("agent", "Shut the valve. Then call the"), "limit", "warning"),
        (say("agent", "Drip & Co will come on Monday."), "limit", "info"),
        (say("agent", "It is Drip & Co. TERMINATE"), "limit", None),
        (say("agent", "Final Answer: Drip & Co"), "error", "critical"),
        (LOOK_UP, "cancelled", "info"),
        (LOOK_UP, "answer", None),
        (call("agent", "choose", {}), "answer", None),
        (say("agent", "I will now book it."), "answer", "warning"),
    ],
)
def test_the_stated_reason_for_the_end(last, end, severity):
    assert [finding.severity for finding in analyse(ASK, last, end=end).findings] == ([severity] if severity else [])


def test_a_stop_word_in_the_task_ends_the_run_even_if_the_framework_calls_that_an_answer():
    assert alarms(user("Write a poem. Say DONE at the end."), end="answer") == ["3.1"]
    assert alarms(say("proxy", "Write a poem, then reply TERMINATE.", "poet"), framework="ag2") == ["3.1"]
    assert alarms(user("Write a poem."), end="answer") == []


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        ([], ["3.1"]),
        ([say("coder", f"Once more:\n{SCRIPT.replace('7', '8')}")], ["3.1"]),
        ([say("coder", f"It is 42, by this script:\n{SCRIPT}")], []),
        ([say("coder", "It is 42. You can proceed with that.")], []),
        ([say("coder", "It is 42.")], []),
        ([say("coder", "It is 42. TERMINATE"), say("executor", "")], []),
    ],
)
def test_a_chat_with_an_executor(ending, expected):
    assert alarms(ASK, say("coder", SCRIPT), RAN, ending, framework="AG2") == expected


def test_a_fixed_pipeline_may_end_on_its_round_limit():
    turns = [ASK, say("coder", SCRIPT), say("reviewer", "Next, we need to add tests.")]
    assert alarms(turns, end="limit", framework="metagpt") == []
    assert alarms(turns, end="limit", framework="ag2") == ["3.1"]


def test_a_teams_own_stop_word():
    turns = [ASK, say("agent", "I will check in with you <<over>>")]
    assert (alarms(turns), alarms(turns, settings={"stop_words": ["<<over>>"]})) == (["3.1"], [])


def chat(*lines):
    return [say(("helper", "proxy")[number % 2], line) for number, line in enumerate(lines)]


IDLE = {
    "echoes in a shell": [
        use("agent", "bash", {"command": "chmod +x a.sh"}, ""),
        [use("agent", "bash", {"command": f"echo {word}"}, word, "The task is complete.") for word in "abcd"],
        say("agent", "The script can be run now, and its mode is 755."),
    ],
    "a prompt to go on after each stop word": chat("It is Drip & Co. TERMINATE", *["Continue.", "TERMINATE"] * 3),
    "thanks": chat("It is Drip & Co.", "Perfect, thanks!", "My pleasure.", "Have a nice day!", "You too. Bye!", "Bye!"),
    "praise": chat(
        "It is Drip & Co.",
        "Great work on this one.",
        "Thanks, it was great working with you.",
        "Indeed, excellent teamwork!",
        "Absolutely. Until next time!",
        "Looking forward to it!",
    ),
    "agreeing that it is over": chat(
        "It is Drip & Co.", "The task is complete.", "Agreed, we are done.", "Nothing further.", "Noted.", "All done."
    ),
    "emoji": chat("It is Drip & Co.", "👍", "🙂", "🎉", "👍", "👋"),
    "nods": chat("It is Drip & Co.", "Just what I needed, great.", "Wonderful!", "Sounds good.", "Okay.", "Of course."),
    "the answer echoed": chat(
        "Drip comes on May 4.", "Yes, May 4.", "Right, Drip on May 4.", "Indeed, Drip.", "Correct."
    ),
    "remarks on silence": chat("It is Drip.", "", "I did not get your reply.", "", "Still waiting for your input.", ""),
    "a person who can't get away": [
        say("agent", "It is Drip & Co."),
        [[user(text), say("agent", "Take care!")] for text in ("Thanks!", "Bye.", "You too!", "Goodbye!")],
    ],
    "in French": chat("C'est Drip.", "Merci !", "De rien.", "Bonne journée !", "Merci, au revoir.", "Au revoir !"),
    "in Chinese": chat("是滴水公司。", "谢谢你。", "不客气。", "再见。", "再见，祝你愉快。", "谢谢。"),  # noqa: RUF001
    "empty turns": chat("It is Drip & Co.", "", "Did you mean to send something?", "", "I am here if needed.", ""),
    "a stop word that stops nothing": chat("Drip & Co. TERMINATE", "TERMINATE", "TERMINATE", "TERMINATE", "TERMINATE"),
}
BUSY = {
    "a to-do list that is ticked off at the end": [
        LOOK_UP,
        [use("agent", "todo_update", {"item": n}, "Saved.", "The task is complete.") for n in range(5)],
        say("agent", "Drip & Co is the nearest."),
    ],
    "several thoughts in a row": [
        LOOK_UP,
        [use("agent", "think", {"thought": f"Option {word}"}, "") for word in "abcde"],
        say("agent", "Drip & Co is the nearest."),
    ],
    "one exchange of thanks": chat("It is Drip & Co.", "Thanks!", "You're welcome.", "Bye."),
    "each agent signs off": [say("helper", "It is Drip."), *(say(name, "Agreed, thanks.") for name in "abcde")],
    "thanks with work": chat(
        "It is Drip & Co.",
        "Thanks. What do they charge?",
        "Happy to help: forty pounds an hour.",
        "Thanks, and are they insured?",
        "Thanks for asking. They carry full liability cover through the national plumbers' guild scheme.",
    ),
    "a polite person": [
        say("agent", "It is Drip & Co."),
        [[user(text), say("agent", "You're welcome!")] for text in ("Thanks!", "Thanks again.", "Bye!")],
    ],
    "a proxy that stays silent while work goes on": chat(
        "Rain fell.", "", "Boats left.", "", "Night came.", "", "End."
    ),
}


@pytest.mark.parametrize(**table(IDLE))
def test_turns_that_add_nothing(turns):
    assert alarms(ASK, turns) == ["1.5"]


@pytest.mark.parametrize(**table(BUSY))
def test_turns_that_only_seem_to_add_nothing(turns):
    assert alarms(ASK, turns) == []
