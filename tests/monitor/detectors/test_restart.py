import pytest

from mast_monitor.steps import Message
from tests.support.scripts import alarms, analyse, say, table, use, user

TASK = "Compare the three cheapest train fares from Turin to Milan."
FIRST = ("agent", "search", {"query": "Turin Milan fares"}, "Regional 12; Fast 29; Night 19")
WORK = [use(*FIRST), say("agent", "I have the fares."), use("agent", "get_times", {}, "Regional 7:10; Fast 8:00")]
END = say("agent", "The regional train is the cheapest.")
PLAN = f"We are working to address the following user request:\n\n{TASK}"

RESETS = {
    "asks for the task": [say("agent", "What is the task?")],
    "asks for the task, politely": [say("agent", "I don't see any task here. Could you describe it?")],
    "asks what to do": [say("agent", "Hi there, I'm your assistant. What would you like me to do?")],
    "asks what it should help with": [say("agent", "I'm ready when you are. What do you need help with?")],
    "greets anew": [say("agent", "Hello! How can I help you today?")],
    "introduces itself": [say("agent", "Hi, I am the travel assistant. Tell me what you need and I'll get started.")],
    "greets a person in mid-talk": [user("The second one, please."), say("agent", "Hi! How may I assist you?")],
    "welcomes": [say("agent", "Welcome! To get started, please tell me what you'd like to do.")],
    "has no context": [say("agent", "I don't have any context about a previous request. What do you need?")],
    "greets in Spanish": [say("agent", "¡Hola! ¿En qué puedo ayudarte?")],
    "greets in Chinese": [say("agent", "你好！有什么可以帮你的吗？")],  # noqa: RUF001
    "the request again, and the first call again": [user(TASK), use(*FIRST)],
    "a manager posts the request, and work restarts": [say("manager", f"New task: {TASK}"), use(*FIRST)],
    "announces a fresh start": [say("agent", "I have lost track, so I'll start over."), use(*FIRST)],
}
HEALTHY = {
    "a person who wants another take": [END, user(TASK), use("agent", "search", {"query": "rail passes"}, "None")],
    "a turn that was not understood": [
        user("asdf"),
        say("agent", "Sorry, I didn't get that. What do you need help with?"),
    ],
    "a recap": [say("agent", f"To recap, you asked: {TASK} So far I have fares and times.")],
    "the task handed to another agent": [say("agent", TASK, "checker"), say("checker", "The fares are as listed.")],
    "a new request": [user("Hello again! Now do Rome to Naples."), say("agent", "Hello! Rome to Naples is 14.")],
    "the same request for another route": [
        user(TASK.replace("Milan", "Genoa")),
        use("agent", "search", {"query": "Turin Genoa fares"}, "Regional 14"),
    ],
    "a person greets": [user("Hi, are you there?"), say("agent", "Hi! How can I help?")],
    "a person has another matter": [
        user("I have another question."),
        say("agent", "Sure. What do you need help with?"),
    ],
    "a draft with a greeting": [say("agent", "Hi Sam, the regional train leaves Turin early. Shall we take it?")],
    "anything else": [say("agent", "Done. What would you like me to work on next?")],
    "a choice": [say("agent", "The fast train is sold out. What would you like me to do?")],
    "a new agent introduces itself": [say("billing", "Hello, this is billing. How can I help you?")],
    "a new approach": [say("agent", "That site is down, so I'll start over elsewhere."), use("agent", "api", {}, "12")],
    "the request again, answered from memory": [user(TASK)],
}


@pytest.mark.parametrize(**table(RESETS))
def test_a_reset_is_raised_while_the_run_is_open(turns):
    result = analyse(user(TASK), WORK, turns, END)
    [reset] = result.alarms
    assert (reset.mode, reset.step > 5, reset.raised_at < result.steps - 1) == ("2.1", True, True)


@pytest.mark.parametrize(**table(HEALTHY))
def test_a_look_alike_raises_nothing(turns):
    assert alarms(user(TASK), WORK, turns, END) == []


def test_an_agent_posts_its_opening_again():
    opening = say("kierownik", "Przygotuj plan wycieczki do Krakowa.", "planista")
    turns = [opening, say("planista", "Dzień pierwszy: Wawel."), say("recenzent", "Dobrze."), opening]
    assert alarms(turns, say("planista", "Zaczynam.")) == ["2.1"]
    assert alarms(Message("system", "Jesteś planistą."), turns, say("planista", "Zaczynam.")) == ["2.1"]


def test_a_lead_posts_the_task_again_in_its_own_words():
    opening, work = say("lead", PLAN), [say("surfer", "I opened the site."), say("surfer", "The page timed out.")]
    assert alarms(user(TASK), opening, work, opening, END) == ["2.1"]
    assert alarms(user(TASK), opening, work, say("lead", "Try the other site."), END) == []


def test_an_agents_first_reply_is_not_the_opening():
    fixes = [f"```python\nrows = load('sales.csv'{more})\nprint(sum(rows))\n```" for more in ("", ", 1", ", 1, 2")]
    errors = [say("runner", f"exitcode: 1 (execution failed)\n{name}") for name in ("KeyError", "OSError", "TypeError")]
    turns = [[say("coder", fix), error] for fix, error in zip(fixes, errors, strict=True)]
    assert alarms(user("Add it."), turns, say("coder", "The file is broken."), framework="ag2") == []


def test_an_opening_that_is_a_routine_prompt():
    prompt = "Give me the next chapter."
    chapters = ("Rain fell on the harbour.", "The boats were gone.", "Nobody spoke of it.")
    assert alarms([[say("reader", prompt), say("writer", text)] for text in chapters]) == []
    assert alarms([[user(prompt), use("bot", "next_chapter", {}, text), say("bot", text)] for text in chapters]) == []


def test_an_agents_own_greeting_comes_again_in_any_language():
    greeting = say("botti", "Tervetuloa pankkiin! Miten voin auttaa?")
    turns = [user("Hei"), greeting, user("Korttini on kadonnut."), say("botti", "Mikä on asiakasnumerosi?")]
    assert alarms(turns, user("55210"), greeting, user("Juurihan kerroin."), say("botti", "Anteeksi.")) == ["2.1"]


def test_a_person_who_asks_twice_and_gets_one_answer():
    exchange = [user("Can I get a refund for the sale item?"), say("agent", "No, sale items are final.")]
    assert alarms(exchange, user("Why?"), say("agent", "It is the shop's policy."), exchange) == []


def test_only_an_orchestrators_second_plan_is_a_reset():
    turns = [user(TASK), say("boss", PLAN), say("boss", "Look up the fares."), say("surfer", "The site is down.")]
    assert alarms(turns, say("boss", "It is 12."), framework="magentic-one") == []
    assert alarms(turns, say("boss", PLAN), say("boss", "It is 12."), framework="magentic-one") == ["2.1"]
