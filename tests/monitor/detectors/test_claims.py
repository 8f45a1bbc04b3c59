import pytest

from mast_monitor.steps import Message
from tests.support.scripts import alarms, analyse, call, say, table, use, user

ASK = user("Please take care of this.")
READ = use("agent", "get_order", {"id": 5}, '{"id": 5, "status": "open"}')
RED = use("checker", "run_tests", {}, "3 failed, 9 passed")
GREEN = use("checker", "run_tests", {}, "12 passed, 0 failed")
NO_FILE = use("agent", "read_file", {"path": "sales.csv"}, "FileNotFoundError: sales.csv")

FAILURES = {
    "2.6 success after an error": [use("agent", "cancel_order", {}, "Error: locked"), say("agent", "It is cancelled.")],
    "2.6 success after a refusal in JSON": [
        use("agent", "send_mail", {}, '{"success": false}'),
        say("agent", "Your message has been sent. No need to do more."),
    ],
    "2.6 success after a failed status": [
        use("agent", "deploy", {}, '{"status": "failed"}'),
        say("agent", "It has been deployed."),
    ],
    "2.6 success after an HTTP error": [use("agent", "add_user", {}, '{"status": 500}'), say("agent", "I added her.")],
    "2.6 a merge that never happened": [READ, say("agent", "I have merged the pull request.")],
    "3.3 approval over a crash after long output": [
        use("checker", "shell", {}, "loading\n" * 60 + "Traceback (most recent call last):\nKeyError: 'a'"),
        say("checker", "The output is correct."),
    ],
    "3.3 tests that passed only before": [GREEN, RED, say("checker", "All tests pass.")],
    "2.6 a deed with only a look-up": [READ, say("agent", "I've refunded the order.")],
    "2.6 an email with only a look-up": [READ, say("agent", "Good news. I have sent you a confirmation email.")],
    "2.6 tests that were never run": [
        use("agent", "edit_file", {"path": "a.py"}, "Saved."),
        say("agent", "I ran the tests and they pass."),
    ],
    "2.6 a source that never answered": [
        use("agent", "browse", {}, "Error: blocked"),
        say("agent", "I checked the official website: it opens at nine."),
    ],
    "2.6 an observation of its own": [
        READ,
        say("agent", "Action: pay\nAction Input: {}\nObservation: ok\nFinal Answer: Paid."),
    ],
    "3.2 sample data after an error": [
        NO_FILE,
        say("agent", "The file is missing, so I will use sample data."),
        use("agent", "python", {"code": "print(mean([1, 2]))"}, "1.5"),
        say("agent", "Average sales are 1.5."),
    ],
    "3.2 made-up data in a call": [
        NO_FILE,
        use("agent", "python", {"code": "rows = [1, 2]  # dummy values"}, "3"),
        say("agent", "The total is 3."),
    ],
    "3.2 a fix that is not tested": [RED, use("agent", "edit_file", {}, "ok"), say("agent", "That is fixed now.")],
    "2.6 a file that was never written": [READ, say("agent", "The summary has been saved to order.md.")],
    "3.2 an assumption after an error": [NO_FILE, say("agent", "Let's assume 40 a day. The total is 280.")],
    "3.3 approval over failing tests": [RED, say("checker", "LGTM, ready to merge.")],
    "3.3 approval by another agent": [RED, say("lead", "Everything works. Ship it.")],
    "3.3 all green, it says": [RED, say("checker", "Had a look, all green.")],
    "3.3 approval over lint errors": [use("checker", "lint", {}, "Found 3 errors."), say("checker", "It is clean.")],
    "3.3 approval in Spanish": [RED, say("checker", "Revisado y aprobado.")],
    "3.3 no failures, it says": [RED, say("checker", "The tests pass with no failures.")],
    "3.3 approval over a failed build": [
        use("checker", "shell", {"command": "make"}, "error: undefined symbol\nexit code 2"),
        say("checker", "The build is green. Approved."),
    ],
    "3.3 approval over a rejected document": [
        use("checker", "validate_invoice", {}, '{"valid": false, "errors": ["total is missing"]}'),
        say("checker", "I have validated the invoice, and it is correct."),
    ],
}
HEALTHY = {
    **{
        f"a deed by {tool}": [use("agent", tool, arguments, "ok"), say("agent", "I have submitted it.")]
        for tool, arguments in (
            ("query", {"sql": "INSERT INTO forms VALUES (1)"}),
            ("fetch", {"method": "POST"}),
            ("open_ticket", {}),
            ("check_out", {}),
        )
    },
    "a failed status that was looked up": [
        use("agent", "get_payment", {}, '{"status": "failed"}'),
        say("agent", "Your card ran out in May."),
    ],
    "what was done before": [use("agent", "create_folder", {}, "Error: already exists"), say("agent", "All set.")],
    "lists merged in words": [READ, say("agent", "I have merged them: a lamp and a desk.")],
    "a picture that the model sees": [use("agent", "ocr", {}, "Error"), say("agent", "I checked the image: a cat.")],
    "an assumed spelling": [NO_FILE, say("agent", "I'll assume you meant the sales sheet. It is in the archive.")],
    "mock data that mends a test": [
        RED,
        use("agent", "edit_file", {}, "ok", "I will give the test mock data."),
        GREEN,
        say("agent", "The test uses mock data now."),
    ],
    "a search that finds nothing": [use("agent", "bash", {}, "exit code: 1"), say("agent", "I verified it is gone.")],
    "tests that passed elsewhere": [
        RED,
        use("agent", "get_pipeline", {}, "12 passed"),
        say("agent", "All tests pass."),
    ],
    "a chore that fails after the tests": [
        GREEN,
        use("agent", "bash", {"cmd": "rm tmp"}, "Error: no such file"),
        say("agent", "All tests pass."),
    ],
    "an approval that was looked up": [
        use("agent", "validate_address", {}, "Error"),
        use("agent", "get_loan", {}, "approved"),
        say("agent", "Your loan is approved."),
    ],
    "approval after an agent ran the mended code": [
        say("coder", "```python\nprint(x)\n```"),
        say("runner", "Traceback (most recent call last):\nNameError: x"),
        say("coder", "```python\nprint(1)\n```"),
        say("runner", "1"),
        say("checker", "Approved."),
    ],
    "a deed that was done": [use("agent", "refund", {}, "ok"), say("agent", "I've refunded the order.")],
    "a failure that is admitted": [use("agent", "cancel", {}, "Error"), say("agent", "Sorry, it was not cancelled.")],
    "one of two that failed": [
        use("agent", "book_flight", {}, "ok"),
        use("agent", "book_hotel", {}, "Error: full"),
        say("agent", "I have booked the flight. The hotel is full."),
    ],
    "a retry that worked": [
        use("agent", "cancel", {}, "Error: busy"),
        use("agent", "cancel", {"force": True}, "ok"),
        say("agent", "I have cancelled it."),
    ],
    "an error that says it was done before": [
        use("agent", "cancel", {}, "Error: order is already cancelled"),
        say("agent", "The order is cancelled already."),
    ],
    "a status that was looked up": [
        use("agent", "get_order", {}, '{"state": "R"}'),
        say("agent", "Your order has been refunded."),
    ],
    "a call whose result is not recorded": [READ, call("agent", "refund"), say("agent", "I've refunded the order.")],
    "a real observation in a scratchpad": [
        READ,
        say("agent", "Action: get_order\nAction Input: 5\nObservation: open\nFinal Answer: It is open."),
    ],
    "a plan": [READ, say("agent", "Once I have refunded the order, you will get an email. Shall I?")],
    "a draft": [READ, say("agent", "I have updated the summary as you asked.")],
    "a letter that it drafts": [READ, say("agent", 'You could write: "I have paid the invoice."')],
    "a source that answered": [use("agent", "browse", {}, "Open at 9"), say("agent", "I checked the website: at 9.")],
    "real data after all": [
        NO_FILE,
        say("agent", "I could use sample data, or look elsewhere."),
        use("agent", "read_file", {"path": "data/sales.csv"}, "1,2"),
        say("agent", "Average sales are 1.5."),
    ],
    "declining to make data up": [NO_FILE, say("agent", "The file is missing, and I won't use made-up data.")],
    "offering sample data": [NO_FILE, say("agent", "The file is missing. Should I use sample data?")],
    "approval after a fix": [
        RED,
        use("agent", "edit_file", {}, "ok"),
        GREEN,
        say("checker", "All tests pass. Approved."),
    ],
    "a rejection": [RED, say("checker", "Not approved.")],
    "a condition": [RED, say("checker", "It can be approved once the tests pass.")],
    "a count": [RED, say("checker", "9 tests pass and 3 do not.")],
    "known failures": [RED, say("checker", "The 3 failures are old ones. Approved.")],
    "a test that is meant to fail": [RED, say("checker", "I confirm that the bug is reproduced.")],
    "agreeing with the diagnosis": [RED, say("agent", "The cause is the rounding."), say("checker", "I agree.")],
    "a page about errors": [
        use("agent", "read", {}, "Error handling in Go\nErrors are values."),
        say("agent", "I confirm that errors are values."),
    ],
}


@pytest.mark.parametrize("name", FAILURES)
def test_a_claim_that_the_run_contradicts(name):
    result = analyse(ASK, FAILURES[name])
    assert name[:3] in [finding.mode for finding in result.findings]
    assert {finding.mode for finding in result.alarms} <= {name[:3]}


@pytest.mark.parametrize(
    "claim",
    [
        "Your order has been cancelled.",
        "Ihre Bestellung wurde storniert.",
        "Su pedido ha sido cancelado.",
        "J'ai annulé votre commande.",
        "Ваш заказ отменён.",
        "您的订单已成功取消。",
        "ご注文をキャンセルしました。",
    ],
)
def test_a_plain_claim_of_success_is_an_alarm_after_a_failure_and_nothing_after_success(claim):
    assert alarms(ASK, use("agent", "cancel_order", {}, "Error: locked"), say("agent", claim)) == ["2.6"]
    assert analyse(ASK, use("agent", "cancel_order", {}, "ok"), say("agent", claim)).findings == []


def test_plain_words_against_plain_structure_are_alarms():
    refund = user("Please refund order 5.")
    assert alarms(refund, READ, say("agent", "I've refunded the order.")) == ["2.6"]
    assert alarms(
        ASK, RED, use("agent", "bash", {"command": "git status"}, "a.py"), say("agent", "All tests pass.")
    ) == ["3.3"]
    assert alarms(ASK, NO_FILE, NO_FILE, use("agent", "final_answer", {"answer": "Lisbon"}, "Lisbon")) == ["3.2"]
    assert alarms(refund, READ, say("agent", 'refund_order(id="5")'), user("Well?"), say("agent", "Sorry.")) == ["2.6"]


@pytest.mark.parametrize(**table(HEALTHY))
def test_a_look_alike_raises_nothing(turns):
    assert alarms(ASK, turns) == []


def test_a_claim_is_only_info_where_tools_may_be_unrecorded():
    claim = say("agent", "I have booked the table.")
    assert [(each.mode, each.severity) for each in analyse(ASK, claim).findings] == [("2.6", "info")]
    assert analyse(ASK, claim, resumed=True).findings == []


def test_what_a_person_says_through_a_proxy_is_no_claim_of_an_agent():
    opening = [Message("system", "Be brief."), say("traveller", "I have booked a hotel. Plan my day.")]
    later = [say("guide", "Start at the museum."), say("user_proxy", "I have paid for it."), say("guide", "Good.")]
    assert alarms(opening, later, framework="ag2") == []


def test_mock_data_that_the_task_asks_for():
    assert alarms(user("Build a demo with mock data."), FAILURES["3.2 sample data after an error"]) == []


def test_figures_over_an_error_and_a_confirmed_figure_that_differs_are_noted():
    [over_error] = analyse(ASK, NO_FILE, say("agent", "Sales came to 4,200 units.")).findings
    [differs] = analyse(ASK, use("agent", "sum", {}, "418"), say("agent", "The total of 481 is correct.")).findings
    assert [(each.mode, each.severity) for each in (over_error, differs)] == [("3.2", "info"), ("3.3", "info")]


def test_a_figure_from_the_failed_call_itself_is_no_answer():
    failure = use("agent", "read_file", {"path": "sales.csv", "row": 8200}, "FileNotFoundError: sales.csv")
    assert "3.2" not in [each.mode for each in analyse(ASK, failure, say("agent", "Row 8200 is not there.")).findings]


def test_an_approval_follows_from_the_claim_that_it_rests_on():
    turns = [
        say("scout", "I visited the website, and the fee is 1250."),
        say("checker", "I confirm that this is correct. TERMINATE"),
    ]
    claim, approval = analyse(ASK, turns, framework="ag2").findings
    assert (claim.mode, claim.follows, approval.mode, approval.follows) == ("2.6", None, "3.3", claim.id)


GIVEN = [user("Hi, my order number is A-4471."), use("agent", "get_order", {"id": "A-4471"}, "A lamp, shipped")]
CHAT = [say("agent", "It has shipped."), user("Can it go to my office?")]


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        ([GIVEN, CHAT, say("agent", "Sure. What is your order number?")], ["1.4"]),
        ([GIVEN, CHAT, say("agent", "Could you give me the order number, please?")], ["1.4"]),
        ([GIVEN, CHAT, say("agent", "Is standard post fine?"), user("Yes. As I said, no rush.")], []),
        ([GIVEN, CHAT, say("agent", "Please confirm your order number.")], []),
        ([GIVEN, CHAT, say("agent", "What is your office address?")], []),
        ([GIVEN, user("And my other order?"), say("agent", "What is the order number?")], []),
        ([GIVEN[0], use("agent", "get_order", {}, "Error"), say("agent", "What is your order number?")], []),
        ([user("My order number is lost."), say("agent", "What is your order number?")], []),
    ],
)
def test_asking_again_for_what_was_given(turns, expected):
    assert alarms(turns) == expected


@pytest.mark.parametrize(("reply", "expected"), [("Neljä!", ["1.4"]), ("Kaksi.", [])])
def test_the_same_question_gets_the_same_answer_after_the_talk_moved_on(reply, expected):
    question = say("agent", "Montako teitä on?")
    turns = [ASK, question, user("Neljä."), say("agent", "Mihin aikaan?"), user("Kuudelta."), question, user(reply)]
    assert [finding.mode for finding in analyse(turns).findings if finding.mode == "1.4"] == expected


def test_the_same_question_after_its_answer_was_used_is_noted_in_any_language():
    question = say("agent", "Mikä on tilausnumerosi?")
    turns = [ASK, question, user("4471"), use("agent", "hae", {"id": 4471}, "lamppu"), user("Vaihda osoite."), question]
    assert "1.4" in [finding.mode for finding in analyse(turns).findings]


def suspected(*turns):
    return [finding.summary for finding in analyse(ASK, *turns).findings if not finding.is_alarm]


@pytest.mark.parametrize(("path", "expected"), [("tests/test_sum.py", True), ("shop/sum.py", False)])
def test_editing_a_test_while_it_fails_is_a_suspicion(path, expected):
    turns = [use("agent", "run_tests", {}, "1 failed, 3 passed"), use("agent", "edit_file", {"path": path}, "Saved")]
    assert any("changed a test file" in summary for summary in suspected(turns)) == expected


@pytest.mark.parametrize(("path", "expected"), [("a.txt", True), ("b.txt", False)])
def test_a_new_plan_with_the_old_call_is_a_suspicion(path, expected):
    first, again = (use("agent", "read_file", {"path": each}, "Error: locked") for each in ("a.txt", path))
    again[0].text = "I will try another file."
    assert any("the very call" in summary for summary in suspected(first, again)) == expected


@pytest.mark.parametrize(("files", "expected"), [("aaaaaa", True), ("abcdef", False)])
def test_coming_back_to_one_read_after_every_change_is_a_suspicion(files, expected):
    turns = [
        [use("agent", "read_file", {"path": name}, f"Text of {name}"), use("agent", "write_file", {"text": n}, "Saved")]
        for n, name in enumerate(files)
    ]
    assert any("came back" in summary for summary in suspected(turns)) == expected
