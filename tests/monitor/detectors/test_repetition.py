import json

import pytest

from mast_monitor.steps import Message, ToolCall
from tests.support.scripts import alarms, analyse, call, changed, say, table, use, user

ASK = user("Please sort this out for me.")
END = say("agent", "That is where things stand.")
PAGE = "Opening hours: the depot is open on weekdays. Parcels are held for ten days, then returned to the sender. " * 3


def searches(queries, result="No results found."):
    return [use("agent", "search", {"query": query}, result) for query in queries]


def script(line):
    return f"import csv\nrows = list(csv.reader(open('sales.csv')))\n{line}\nprint(total)\n"


def traceback(line, error):
    return f'Traceback (most recent call last):\n  File "/tmp/run{line}.py", line {line}, in <module>\n{error}'


LOOPS = {
    "pauses before a server that never answers": [
        use("agent", "bash", {"cmd": "sleep 5; curl localhost"}, "Error: connection refused") for _ in range(7)
    ],
    "other code, and the same traceback from an agent that runs it": [
        [say("coder", f"```python\n{line}\n```"), say("runner", traceback(1, "FileNotFoundError: sales.csv"))]
        for line in ("open('sales.csv')", "pandas.read_csv('sales.csv')", "Path('sales.csv').read_text()")
    ],
    "a handoff with excuses": [
        [use("boss", "transfer_to_writer", {}, "Transferred"), say("writer", text)]
        for text in ("I'm not allowed to do that.", "I can't do this one.", "Sorry, ask elsewhere.")
    ],
    "same error from another process": [
        use("agent", "bash", {"command": "cat a"}, f"cat: a: No such file\nExit Code: 1\nPGID: {n}")
        for n in (71, 75, 79)
    ],
    "same error": [use("agent", "get_user", {"id": 7}, "Error: no such user") for _ in range(3)],
    "same success": [use("agent", "get_weather", {"city": "Oslo"}, "4 degrees, rain") for _ in range(3)],
    "same settled status": [use("agent", "order_status", {"id": 7}, "shipped") for _ in range(3)],
    "same write": [use("agent", "send_email", {"to": "a@example.com"}, "Sent.") for _ in range(3)],
    "same write, new ids": [
        use("agent", "create_ticket", {"title": "Printer is down"}, f'{{"ticket": {number}, "created": true}}')
        for number in (101, 102, 103, 104)
    ],
    "keys in another order": [
        use("agent", "find", arguments, "[]") for arguments in ({"a": 1, "b": 2}, {"b": 2, "a": 1}, {"a": 1, "b": 2})
    ],
    "errors with request ids": [
        use("agent", "refund", {"order": 5}, f"Error 403: needs an approval code (request {request})")
        for request in ("a41f09c2", "7be03d55", "0c9d11fe")
    ],
    "results with times": [
        use("agent", "get_rate", {"pair": "EURUSD"}, f'{{"rate": 1.1, "at": "2026-03-01T10:00:0{second}Z"}}')
        for second in range(3)
    ],
    "errors that count the attempts": [
        use("agent", "login", {"user": "kim"}, f"Error: wrong password (attempt {number})") for number in (1, 2, 3)
    ],
    "a rate limit that never lifts": [use("agent", "fetch", {"url": "a"}, "Error 429: rate limit") for _ in range(4)],
    "two errors in turn": [
        [use("agent", "edit", {"line": line}, "ok"), use("agent", "lint", {}, f"Error: {error}")]
        for _ in range(3)
        for line, error in (("", "sys is undefined"), ("import sys", "sys is unused"))
    ],
    "a framework's error in the user's place": [
        [say("agent", "Action: ?"), user("Error: no such action")] for _ in range(3)
    ],
    "narrated": [
        use("agent", "read_file", {"path": "a.txt"}, "Error: not found", text)
        for text in ("I'll open the file.", "Hm, once more.", "Perhaps it exists now.")
    ],
    "cycle of three calls": [
        use("agent", tool, {"path": "app.py"}, result)
        for _ in range(3)
        for tool, result in (("read_file", "x = 1"), ("edit_file", "Saved."), ("run_tests", "1 failed, 4 passed"))
    ],
    "edit and undo": [
        [use("agent", "replace", {"old": a, "new": b}, "1 replacement") for a, b in (("x", "y"), ("y", "x"))]
        for _ in range(3)
    ],
    "same page between fruitless searches": [
        [use("agent", "open", {"url": "depot"}, PAGE), searches([query])] for query in ("alpha", "beta two", "gamma")
    ],
    "reworded search": searches(["ferry times Bergen", "Bergen ferry timetable", "times of the Bergen ferry"]),
    "reworded search with synonyms": searches(
        ["Vinter AS revenue 2021", "2021 annual revenue of Vinter AS", "Vinter AS 2021 turnover revenue figures"]
    ),
    "reworded search, echoed in the result": [
        searches([query], f"No results for '{query}'")
        for query in ("Tarn choir founder", "founder of Tarn choir", "Tarn choir founder name")
    ],
    "the same file between musings": [
        [use("agent", "reflect", {"note": note}, ""), use("agent", "read_file", {"path": "a"}, "hello")]
        for note in ("I need the file", "look once more", "open it")
    ],
    "handoffs with excuses": [
        [say(agent, text), use(agent, f"transfer_to_{other}", {}, "Transferred")]
        for number in ("This is", "Again it is", "Plainly it is")
        for agent, other in (("sales", "support"), ("support", "sales"))
        for text in [f"{number} a matter for {other}."]
    ],
    "reworded search, same page": searches(
        ["depot opening hours", "opening hours of the depot", "depot hours opening times"], PAGE
    ),
    "reworded search in German": searches(
        ["Öffnungszeiten Stadtbad Ulm", "Stadtbad Ulm Öffnungszeiten heute", "Ulm Stadtbad Öffnungszeit"],
        "Keine Treffer.",
    ),
    "reworded search in French, in the tool's own words": searches(
        ["horaires piscine Lyon", "piscine de Lyon horaires", "Lyon horaires de la piscine"], "Rien à afficher."
    ),
    "reworded search in Chinese": searches(
        ["北京大学成立时间", "北京大学的成立时间", "成立时间 北京大学"], "未找到结果"
    ),
    "new code, same error": [
        use("agent", "python", {"code": script(line)}, traceback(number, "KeyError: 'amount'"))
        for number, line in enumerate(["total = rows['amount']", "total = sum(r['amount'] for r in rows)", "f(rows)"])
    ],
    "the same read, far apart": [
        [
            use("agent", "open", {"url": "depot"}, PAGE),
            [use("agent", "get_row", {"row": f"{lap}{n}"}, f"row {lap}{n}") for n in range(40)],
        ]
        for lap in range(3)
    ],
    "a batch of reads done over": [use("agent", "get_members", {"team": team}, f"{team} lead") for team in "abcd" * 2],
    "one record created again in other words": [
        use("agent", "create_issue", {"title": title}, f'{{"key": "IT-{number}"}}')
        for number, title in enumerate(("Lobby printer broken", "Broken lobby printer", "Lobby printer is broken"))
    ],
    "a command written in the text": [
        [say("agent", f"{text}\n```bash\nmake\n```"), user("<output>no rule</output>")]
        for text in ("Go.", "Hm.", "Now.")
    ],
    "a brief passed down a chain": [
        use(
            f"worker-{n}",
            "spawn_agent",
            {"prompt": "Add rate limiting to the login route, and push it."},
            f"Started worker-{n + 1}",
        )
        for n in range(3)
    ],
    "one reply to different requests": [
        [user(text), say("agent", "The updater now points at the release server.")]
        for text in ("Add a swipe gesture.", "Rename the settings screen.", "Translate the welcome page.")
    ],
    "the rejected argument sent again": [
        use("agent", "rebook", {"flight": "LH441", "seat": seat, "name": "Ana Ruiz"}, "Error: LH441 is cancelled")
        for seat in ("window", "aisle", "any")
    ],
    "never run": [call("agent", "open", {"page": "news"}) for _ in range(3)],
    "monologue": [say("agent", "I need to look into the billing records first.") for _ in range(3)],
    "two agents defer to each other": [
        [say("sales", "That is a matter for support.", "support"), say("support", "Sales handles this.", "sales")]
        for _ in range(3)
    ],
    "three agents in a ring": [
        [say("a", "B, draft the plan."), say("b", "C, I need the figures."), say("c", "A, what is the plan?")]
        for _ in range(3)
    ],
    "reworded instruction that keeps failing": [
        say("lead", "Find the supplier's VAT number in the contract."),
        say("clerk", "I could not find it."),
        say("lead", "Please look in the contract for the VAT number of the supplier."),
        say("clerk", "No luck, the scan is unreadable."),
        say("lead", "Check the contract again and find the supplier VAT number."),
        say("clerk", "Still nothing."),
    ],
    "reworded on both sides": [
        say("planner", "Send me the sales report for the board."),
        say("analyst", "I need the raw data before I can write the report."),
        say("planner", "Please send the board's sales report to me."),
        say("analyst", "Before I write the report I need the raw data."),
        say("planner", "I am waiting: send the sales report for the board."),
        say("analyst", "I still need the raw data to write the report."),
    ],
    "in Japanese": [
        [say("甲", "資料を送ってください。"), say("乙", "どの資料が必要か教えてください。")] for _ in range(3)
    ],
    "an automatic reply in the user's place": [[user("Continue."), say("agent", "I am waiting.")] for _ in range(6)],
    "a proxy in the user's role": [
        [say("coder", "Please run the script and tell me the output."), user("I cannot run code.", name="proxy")]
        for _ in range(4)
    ],
}

HEALTHY = {
    "new edits, same failing test": [
        [
            use("agent", "edit_file", {"patch": patch}, "Saved."),
            use("agent", "run_tests", {}, f"FAILED test_tax.py::test_rounding\n1 failed, 8 passed in 0.{took}s"),
        ]
        for took, patch in enumerate(("round up", "round down", "use decimals"))
    ],
    "twice": [use("agent", "get_user", {"id": 7}, "Error: no such user") for _ in range(2)],
    "paging": [use("agent", "list", {"page": page}, f"rows {page}0 to {page}9") for page in range(1, 7)],
    "next page, then read": [
        [use("agent", "next_page", {}, "ok"), use("agent", "read_page", {}, text)]
        for text in ("Spring sales", "Summer sales", "Autumn sales", "Winter sales")
    ],
    "other items, none found": [use("agent", "get_user", {"id": n}, "Error: not found") for n in range(100, 105)],
    "other items in one account, none found": [
        use("agent", "get_file", {"account": "4471", "name": name}, "Error 404: no such file")
        for name in ("a.txt", "b.txt", "c.txt")
    ],
    "a template on other names": searches([f"{film} showing times in Leeds" for film in ("Dune", "Heat", "Up", "Her")]),
    "a template on other things": searches([f"is {food} in stock today" for food in ("rye bread", "milk", "eggs")]),
    "a template on other years": searches([f"annual report {year} pdf" for year in range(2019, 2024)]),
    "a template in Chinese": searches(
        [f"{city}明天的天气预报" for city in ("北京", "上海", "广州", "深圳")], "未找到结果"
    ),
    "other searches": searches(["ferry times Bergen", "boat to Stavanger", "west coast bus routes"]),
    "polling": [use("agent", "get_job", {"id": 1}, '{"status": "IN_PROGRESS"}') for _ in range(12)],
    "polling a phase": [use("agent", "get_build", {"id": 1}, '{"phase": "compiling"}') for _ in range(6)],
    "polling as the person asked": [
        user("Keep checking the backup until it ends."),
        [use("agent", "get_backup", {"id": 1}, "volume 2 of 5") for _ in range(6)],
    ],
    "a key pressed four times": [use("agent", "press_key", {"key": "down"}, "ok") for _ in range(4)],
    "a routine step between searches for other things": [
        [use("agent", "grep", {"word": word}, "no matches"), use("agent", "pwd", {}, "/app")]
        for word in ("dates", "money", "names")
    ],
    **{
        f"polling {state}": [use("agent", "get_job", {"id": 1}, state) for _ in range(5)]
        for state in ("api-7f9 0/1 ContainerCreating", "HTTP 202 Accepted", '{"state": "STARTED"}')
    },
    "backing off with pauses": [
        [use("agent", "fetch", {}, "Error 429: rate limit"), use("agent", "sleep", {"seconds": 2**n}, "ok")]
        for n in range(6)
    ],
    "a pause inside the command": [
        use("agent", "bash", {"cmd": "sleep 5; curl localhost"}, "Error: connection refused") for _ in range(6)
    ],
    "results that are times": [use("agent", "measure", {}, f"{time} ms") for time in (120, 340, 95, 610)],
    "readings that were asked for": [
        user("Take four readings."),
        [use("agent", "read_probe", {}, "18 degrees") for _ in range(4)],
    ],
    "a handoff by another name, to a worker whose findings are negative": [
        [use("boss", "route", {"to": "analyst"}, "ok"), say("analyst", text)]
        for text in ("Alto has no debt.", "Brisk is not listed.", "Cove never exports.", "Dune does not hire.")
    ],
    "polling in Spanish": [use("agent", "consultar", {"id": 1}, "estado: pendiente") for _ in range(6)],
    "polling in Polish": [use("agent", "export_status", {"id": 1}, "w toku") for _ in range(6)],
    "polling a percentage": [use("agent", "get_render", {"id": 1}, "40% complete") for _ in range(4)],
    "polling that is not ready": [
        use("agent", "get_report", {"id": 1}, "Error: report not ready yet") for _ in range(5)
    ],
    "polling with a pause": [
        [use("agent", "get_inbox", {}, "0 messages"), use("agent", "sleep", {"seconds": 30}, "ok")] for _ in range(5)
    ],
    "polling with narration": [
        [use("agent", "deploy_status", {}, "rolling out"), say("agent", "Not there yet, I will check again.")]
        for _ in range(5)
    ],
    "backing off": [use("agent", "fetch", {"url": "a"}, text) for text in ["Error: 503 unavailable"] * 3 + ["data"]],
    "status after each change": [
        [use("agent", "write_file", {"path": name}, "ok"), use("agent", "run_tests", {}, "12 passed")]
        for name in ("a.py", "b.py", "c.py", "d.py")
    ],
    "back to the supervisor after each part": [
        [say(worker, text), use(worker, "transfer_back_to_supervisor", {}, "Transferred")]
        for worker, text in (("flights", "Take the 9:10."), ("hotels", "Stay at the Astor."), ("cars", "Rent a van."))
    ],
    "one worker, several parts": [
        [use("boss", "transfer_to_writer", {}, "Transferred"), say("writer", text)]
        for text in ("Rain fell on the harbour.", "By noon the boats were gone.", "Nobody spoke of it again.")
    ],
    "repeats that were asked for": [
        user("Run it four times."),
        [use("agent", "pytest", {}, "1 passed") for _ in range(4)],
    ],
    "dice": [use("agent", "roll", {}, str(number)) for number in (4, 2, 4, 6, 4)],
    "a queue that is drained": [use("agent", "delete_oldest", {}, f"{left} left") for left in (4, 3, 2, 1)],
    "the person asks each time": [
        [user(text), use("agent", "get_time", {}, "It is noon."), say("agent", "Noon.")]
        for text in ("What time is it?", "And now?", "Are you sure?")
    ],
    "the person has it retried": [
        [use("agent", "pay", {"card": 1}, "Error: declined"), say("agent", "It was declined."), user(text)]
        for text in ("Try again.", "I have called my bank, try now.", "I topped it up, once more please.")
    ],
    "a real fix each time": [
        use("agent", "python", {"code": script(str(number))}, traceback(number, error))
        for number, error in enumerate(["NameError: total", "KeyError: 'amount'", "ValueError: empty"])
    ]
    + [use("agent", "python", {"code": script("total = 1")}, "1")],
    "an insistent customer": [
        [user(text), say("agent", "I'm sorry, sale items cannot be returned.")]
        for text in ("I want to return it.", "I want to return it.", "Make an exception.", "I want to return it.")
    ],
    "a confirmation for each item": [
        [say("lead", f"Archive invoice {n}."), say("clerk", f"Invoice {n} is archived."), say("lead", "Good, next.")]
        for n in range(11, 16)
    ],
    "the same reply to each item": [
        [say("writer", text), say("editor", "Approved, go on.")]
        for text in ("The fox ran.", "A storm came in.", "Winter passed slowly.", "They went home.")
    ],
    "one message to several agents": [say("lead", "Give me your estimate.", to) for to in ("ann", "bo", "cy")],
    "a poll of several agents": [say(agent, "I vote for the second design.") for agent in ("ann", "bo", "cy", "di")],
    "a countdown": [say("agent", f"{left} files are left to convert.") for left in (4, 3, 2, 1)],
    "haggling": [
        [say("buyer", f"I can offer {low} euros for it."), say("seller", f"I could come down to {high} euros.")]
        for low, high in ((50, 90), (60, 85), (70, 80), (75, 75))
    ],
    "a draft that is revised": [
        say("writer", "Our kettle boils water fast and looks great in any kitchen."),
        say("editor", "Mention the warranty."),
        say("writer", "Our kettle boils water fast, looks great in any kitchen, and has a warranty."),
        say("editor", "Now add a call to action."),
        say("writer", "Our kettle boils water fast, looks great in any kitchen, and has a warranty. Order today."),
    ],
    "results not captured": [use("agent", "scroll", {}, None) for _ in range(6)],
    "results cut to a common start": [use("agent", "scroll", {}, PAGE, truncated=True) for _ in range(6)],
    "messages not captured": [say("agent", None) for _ in range(8)],
    "parallel workers": [changed(use("worker", "get_schema", {}, "id, name"), branch=n) for n in range(1, 5)],
}


@pytest.mark.parametrize(**table(LOOPS))
def test_a_loop_is_one_alarm_before_the_run_ends(turns):
    result = analyse(ASK, turns, END)
    [loop] = [finding for finding in result.alarms if finding.mode == "1.3"]
    assert loop.step < loop.raised_at < result.steps - 1
    assert len(loop.repeats) >= 3


@pytest.mark.parametrize(**table(HEALTHY))
def test_a_look_alike_raises_nothing(turns):
    assert alarms(ASK, turns, END) == []


def test_a_loop_is_raised_at_its_third_result_and_grows():
    [loop] = analyse(ASK, [use("agent", "get_user", {"id": 7}, "Error") for _ in range(10)], END).alarms
    assert (loop.step, loop.raised_at, loop.severity) == (1, 6, "critical")
    assert loop.repeats == list(range(1, 21, 2))
    assert "10 times" in loop.summary


def test_two_loops_far_apart_are_two_findings():
    work = [use("agent", "get_row", {"row": row}, f"value {row}") for row in range(8)]
    first, second = ([use("agent", tool, {}, "Error: down") for _ in range(3)] for tool in ("ping", "print"))
    assert alarms(ASK, first, work, second, END) == ["1.3", "1.3"]


def test_identical_parallel_calls_are_one_decision():
    calls = tuple(ToolCall("flip_coin", "{}", str(number)) for number in range(4))
    results = [Message("tool", "heads", call_id=each.id) for each in calls]
    assert alarms(ASK, Message("assistant", "", "agent", calls=calls), results, END) == []


def test_polling_becomes_a_loop_at_the_poll_limit():
    polls = [use("agent", "get_job", {"id": 1}, "running") for _ in range(8)]
    assert alarms(ASK, polls, END, settings={"poll_limit": 8}) == ["1.3"]


def test_fingerprints_show_exact_repetition_only():
    def run(results):
        return changed(
            [user("fp:01"), [use("agent", "get", {"x": "fp:02"}, each) for each in results], END], opaque=True
        )

    assert alarms(run(["fp:aa"] * 3)) == ["1.3"]
    assert alarms(run(["fp:aa", "fp:ab", "fp:ac"])) == []


def test_a_cut_result_that_ends_in_its_hash_can_be_compared():
    assert alarms(ASK, [use("agent", "get", {}, "long\n[cut 0af3]", truncated=True) for _ in range(3)], END) == ["1.3"]


CODE = "```python\ndef mean(values):\n    total = sum(values)\n    return total / len(values)\n```"


@pytest.mark.parametrize(
    ("framework", "review"),
    [
        (None, "This fails on an empty list. Please fix it."),
        (None, "Das ist falsch: eine leere Liste führt zum Absturz."),
        ("metagpt", "Pusta lista powoduje dzielenie przez zero, więc ten przypadek wymaga osobnej obsługi. " * 3),
    ],
)
def test_code_that_comes_back_unchanged_from_a_review(framework, review):
    turns = [ASK, say("coder", CODE), say("reviewer", review), say("coder", f"Here is the new version.\n{CODE}")]
    assert alarms(turns, framework=framework) == ["1.3", "2.5"]


@pytest.mark.parametrize(
    **table(
        {
            "a small fix": [
                say("reviewer", "Please fix the empty case."),
                say("coder", CODE.replace("s)\n`", "s or [0])\n`")),
            ],
            "approved": [say("reviewer", "Looks good. You should add docs some day."), say("coder", CODE)],
            "run": [use("runner", "python", {}, "2.5"), say("runner", "It must be right: 2.5."), say("coder", CODE)],
            "echoed": [say("reviewer", CODE), say("coder", CODE), say("reviewer", CODE)],
        }
    )
)
def test_code_posted_again_for_a_reason(turns):
    assert alarms(ASK, say("coder", CODE), turns, framework="chatdev") == []


@pytest.mark.parametrize("framework", ["metagpt", "chatdev"])
def test_a_fixed_pipeline_loops_only_on_the_very_same_words(framework):
    def modes(*lap):
        return alarms(ASK, [say(agent, text.format(n)) for n in "abcd" for agent, text in lap], framework=framework)

    assert modes(("scout", "I have no flight yet."), ("critic", "Look at the timetable.")) == ["1.3"]
    assert modes(("scout", "I have no flight yet, plan {}."), ("critic", "Look at the timetable, {}.")) == []
    assert modes(("coder", CODE), ("critic", "Looks good.")) == []


def test_a_short_answer_that_ignores_its_correction():
    notice = say("writer", "The meeting is on Tuesday in the east room.")
    assert alarms(ASK, notice, say("editor", "That is wrong: it was moved to Friday."), notice) == ["2.5"]


@pytest.mark.parametrize(
    ("review", "reply"),
    [
        ("I found no bugs, and nothing is missing.", "Final version:"),
        ("It doesn't need changes.", "Final version:"),
        ("This should work for any list.", "Final version:"),
        ("It fails on an empty list.", "The list is never empty, so I am keeping it as it is:"),
    ],
)
def test_code_posted_again_when_no_change_is_due(review, reply):
    assert alarms(ASK, say("coder", CODE), say("reviewer", review), say("coder", f"{reply}\n{CODE}")) == []


@pytest.mark.parametrize(
    ("answer", "expected"), [("The meeting is on Tuesday at ten.", ["2.5"]), ("I cannot move that meeting.", [])]
)
def test_the_same_answer_after_a_persons_correction(answer, expected):
    result = analyse(ASK, say("agent", answer), user("That is wrong, it is on Friday."), say("agent", answer))
    assert [finding.mode for finding in result.alarms] == expected


def ledger(progress):
    answers = {"is_request_satisfied": {"answer": False}, "is_progress_being_made": {"answer": progress}}
    return say("Orchestrator", f"Updated Ledger:\n{json.dumps(answers)}")


@pytest.mark.parametrize(("progress", "expected"), [(False, ["1.3"]), (True, [])])
def test_like_instructions_are_a_loop_only_if_the_orchestrator_sees_no_progress(progress, expected):
    turns = [
        [ledger(progress), say("Orchestrator", f"{verb} the list of past mayors of the town."), say("Surfer", page)]
        for verb, page in (("Find", "Council news"), ("Look up", "Tourist office"), ("Search for", "Bus routes"))
    ]
    assert alarms(ASK, turns, end="answer", framework="Magentic-One") == expected


def test_a_message_that_repeats_itself_to_its_end():
    assert alarms(ASK, say("agent", "The log shows the " + "ledger " * 400 + "ledger.")) == ["1.3"]
    assert alarms(ASK, say("agent", "".join(f"def handler_{n}(event):\n    return None\n" for n in range(60)))) == []
