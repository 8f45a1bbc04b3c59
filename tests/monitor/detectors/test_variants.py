"""Loops whose calls or results differ a little each time, each beside its healthy twin."""

import json

import pytest

from tests.support.scripts import alarms, say, use, user

ASK = user("Please sort this out for me.")
END = say("agent", "That is where things stand.")
POLICY = "Unused annual leave may be carried over until the end of March, up to five days."
NO_WHEEL = "ERROR: Could not find a version that satisfies the requirement torch==1.7.1 (from versions: 2.2.0, 2.3.0)"
BRIEF = "Compile the list prices of the five largest makers of heat pumps."


def calls(tool, requests, results):
    results = [results] * len(requests) if isinstance(results, str) else results
    return [use("agent", tool, request, result) for request, result in zip(requests, results, strict=True)]


def commands(lines, results):
    return calls("bash", [{"command": line} for line in lines], results)


def written(messages, reply):
    return [[say("agent", message), user(reply)] for message in messages]


def retrievals(*queries):
    hits = [json.dumps({"score": 0.81 - n / 100, "text": POLICY}) for n in range(len(queries))]
    return calls("search_kb", [{"query": query, "top_k": 2} for query in queries], hits)


def events(*titles):
    requests = [{"title": title, "start": "2025-04-03", "minutes": 45} for title in titles]
    results = [json.dumps({"id": f"k{n}x{7 * n}q", "title": title}) for n, title in enumerate(titles)]
    return calls("create_event", requests, results)


def clicks(*alerts):
    requests = [{"element": "Continue button", "ref": f"e{n}"} for n in range(len(alerts))]
    page = '### Page\n- heading "Your vehicle and its keeper"\n- alert: {}\n- button "Continue" [ref=e{}]'
    return calls("browser_click", requests, [page.format(alert, n + 1) for n, alert in enumerate(alerts)])


def hand_overs(work):
    return [
        [
            use(giver, "handoff", {"agent": taker, "reason": f"Reason {n} of {giver}"}, f"Now with {taker}"),
            work(taker, n),
        ]
        for n in range(3)
        for giver, taker in (("billing", "repairs"), ("repairs", "billing"))
    ]


def edits(*changes):
    return [
        [
            use("agent", "edit_file", {"path": "a.go", "new": new}, "Saved."),
            commands(["go build"], f"a.go:4:2: {error}"),
        ]
        for new, error in changes
    ]


def queries(*statements):
    error = 'Error: column "{}" does not exist\nLINE 1: {}\n        ^'
    results = [error.format(sql.split("WHERE ")[1].split()[0], sql) for sql in statements]
    return calls("run_sql", [{"sql": sql} for sql in statements], results)


def browsing(*indexes):
    return [
        [say("agent", json.dumps({"goal": goal, "action": [{"click_element": {"index": index}}]})), user(page)]
        for goal, index in zip(("Pay", "Try again", "Go on", "Once more"), indexes, strict=True)
        for page in [
            f"[State] Clicked {index}.\n[13] Postcode is required\n[14] Continue to the payment, which is disabled"
        ]
    ]


TWINS = {
    "a result that says how long it took": (
        calls("list_incidents", [{"page": 2}] * 3, [f'{{"items": ["{POLICY}"], "took_ms": {n}}}' for n in (41, 7, 52)]),
        calls("list_incidents", [{"page": 2}] * 3, [f'{{"items": ["{POLICY}"], "count": {n}}}' for n in (41, 7, 52)]),
    ),
    "a search with a second argument": (
        retrievals(
            "carry over unused leave", "unused leave carry over", "carry over leave unused", "carry unused leave"
        ),
        retrievals("carry over unused leave", "sick pay", "notice period", "parental leave length"),
    ),
    "a search in code": (
        written(
            [
                f'```py\nprint(web_search("{query}"))\n```'
                for query in ("carry over leave", "leave carry over", "carry over unused leave")
            ],
            f"Observation: {POLICY}",
        ),
        written(
            [f'```py\nprint(web_search("{query}"))\n```' for query in ("leave", "sick pay", "notice")],
            f"Observation: {POLICY}",
        ),
    ),
    "an agent behind a tool": (
        calls(
            "translator",
            [
                {"task": f"{verb} fresh bread every morning into Italian"}
                for verb in ("Translate", "Please translate", "Now translate please")
            ],
            "Pane fresco, ogni mattina",
        ),
        calls(
            "mailer",
            [{"task": f"Tell {name} that the bread is fresh"} for name in ("Ann", "Bo", "Cy")],
            "The message has been sent.",
        ),
    ),
    "a record made again under a shorter title": (
        events("Dentist appointment", "Dentist Appointment", "Dentist", "dentist"),
        events("Dentist", "Lunch", "Yoga", "Piano"),
    ),
    "a click that leaves the page as it was": (
        clicks(*["The plate is required"] * 3),
        clicks("The plate is required", "The make is required", "The colour is required"),
    ),
    "one command in other spellings": (
        commands(
            [
                "pip install -r requirements.txt",
                "pip3 install -r requirements.txt",
                "python -m pip install -r ./requirements.txt",
            ],
            NO_WHEEL,
        ),
        commands([f"pip install -r {name}.txt" for name in ("base", "docs", "tests")], NO_WHEEL),
    ),
    "a search whose flags change places": (
        commands(
            ["grep -rn slugify blog", "grep -nr slugify blog/", "grep -r -n slugify ./blog"],
            "<returncode>1</returncode>",
        ),
        commands(
            ["grep -rn slugify blog", "grep -rn slugify shop", "grep -rn slugify lib"], "<returncode>1</returncode>"
        ),
    ),
    "an error that echoes the query": (
        queries(
            "SELECT * FROM users WHERE signup > 1",
            "SELECT count(id) FROM users WHERE signup between 1 and 9",
            "SELECT 1 FROM users u WHERE signup is not null",
        ),
        queries(*(f"SELECT * FROM users WHERE {column} > 1" for column in ("signup", "joined", "created"))),
    ),
    "an edit and its revert in turn": (
        edits(*[("id string", "want int64"), ("id int64", "want string")] * 3),
        edits(*[(f"id type{name}", f"want {name}") for name in "abcdef"]),
    ),
    "hand-overs back and forth": (
        hand_overs(lambda agent, n: []),
        hand_overs(lambda agent, n: use(agent, "get_record", {"id": n}, f"Record {n} of {agent}")),
    ),
    "a brief passed down to named agents": (
        [
            use(f"lead-{n}", "delegate", {"to": f"lead-{n + 1}", "task": BRIEF}, f"Taken by lead-{n + 1}")
            for n in range(3)
        ],
        [use("lead", "delegate", {"to": f"worker-{n}", "task": BRIEF}, f"Taken by worker-{n}") for n in range(3)],
    ),
    "a batch that is not the last": (
        calls("run_sql", [{"sql": "INSERT INTO notes SELECT * FROM drafts"}] * 3, "INSERT 0 5000"),
        calls("run_sql", [{"sql": "DELETE FROM notes WHERE expired LIMIT 5000"}] * 6, "DELETE 5000"),
    ),
    "a test that is run again": (
        commands(["pytest"] * 3, [f"1 failed. Randomized with seed {n}" for n in (4410, 61902, 977)]),
        commands(["pytest"] * 3, "1 passed"),
    ),
    "code in tags": (
        written(
            [f"<code>\nimport fitz\n{line}\n</code>" for line in ("a()", "print(b)", "c = 1")],
            "Error: Execution failed at line 'import fitz'",
        ),
        [
            written([f"<code>\nimport {name}\n</code>"], f"Error: Execution failed at line 'import {name}'")
            for name in ("fitz", "pypdf", "tabula")
        ],
    ),
    "a tool whose name has spaces": (
        written(
            [f"Thought: {why}\nAction: Read a page\nAction Input: a" for why in ("Look.", "More.", "Hm.")],
            f"Observation: {POLICY}",
        ),
        written([f"Action: Read a page\nAction Input: {page}" for page in "abc"], f"Observation: {POLICY}"),
    ),
    "actions as JSON": (browsing(14, 14, 14, 14), browsing(11, 12, 13, 14)),
    "a result with a percentage": (
        calls(
            "search_kb", [{"query": "churn"}] * 3, "From the quarterly notes: logo churn was 3.4%, against 3.9% before."
        ),
        calls("get_export", [{"id": 7}] * 3, "Export 7 for the finance team has reached 45%"),
    ),
    "a duration that is the answer": (
        calls("measure", [{"url": "a"}] * 3, '{"latency_ms": 120, "status": 200}'),
        calls("measure", [{"url": "a"}] * 3, [f'{{"latency_ms": {n}, "status": 200}}' for n in (120, 340, 95)]),
    ),
    "bare output in the user's role": (
        written(
            [f"{text}\n```bash\nrspec\n```" for text in ("Go.", "Hm.", "Now.")], "expected: 180\n4 examples, 1 failure"
        ),
        written(
            [f"{text}\n```bash\nrspec\n```" for text in ("Go.", "Hm.", "Now.")], "Thanks.\nCan you say that again?"
        ),
    ),
    "a to-do list": (
        calls("todowrite", [{"todos": ["find", "fix"]}] * 3, "Saved. Keep track of your progress."),
        calls(
            "todowrite",
            [{"todos": todos} for todos in (["find", "fix"], ["fix"], [])],
            "Saved. Keep track of your progress.",
        ),
    ),
}


@pytest.mark.parametrize(("loop", "twin"), TWINS.values(), ids=TWINS)
def test_a_loop_and_its_twin(loop, twin):
    assert "1.3" in alarms(ASK, loop, END)
    assert alarms(ASK, twin, END) == []
