"""Scripted runs for the pages' tests and the README's screenshot."""

import html
import json
import re
import time
from urllib.parse import quote

from mast_monitor.inputs.assembly.to_spans import to_spans
from mast_monitor.steps import Message, Run, ToolCall, Transcript, Usage

MARKUP = '</title></script>"\'><img src=x onerror="window.ran=1"><script>window.ran=1</script>{{7*7}}'


def say(agent, text, to=None):
    return Message("user" if agent == "user" else "assistant", text, agent, to, tokens=0 if agent == "user" else 640)


def use(agent, tool, arguments, result, failed=False):
    return [
        Message("assistant", "", agent, calls=(ToolCall(tool, json.dumps(arguments)),), tokens=810),
        Message("tool", result, agent, tool=tool, failed=failed),
    ]


def spans(run_id, messages, service="shop", task=None, end="answer", **attributes):
    """A run that ended just now. Its last span is the root, and `attributes` go on every span."""
    start_ns = time.time_ns() - len(messages) * 1_400_000_000
    for number, message in enumerate(messages):
        message.time_ns = start_ns + number * 1_400_000_000
    made = to_spans(Transcript(Run(run_id, service, task or messages[0].text), messages, end), start_ns)
    for span in made:
        span.attributes |= attributes
    return made


def versioned(run_spans, version):
    for span in run_spans:
        span.version = version
    return run_spans


def priced(messages):
    """Each reply costs a quarter of a dollar."""
    for message in messages:
        if message.role == "assistant":
            message.tokens, message.usage = 100_000, (Usage("gpt-4o", input=100_000),)
    return messages


def stuck(tool, times=6):
    """A loop on one tool that the agent then owns up to, so that it is the run's only finding."""
    calls = [use("support", tool, {"order": 7}, "Error: no such order", failed=True) for _ in range(times)]
    rounds = [message for call in calls for message in call]
    return [say("user", "Where is order 7?"), *rounds, say("support", "I could not find order 7. Is the number right?")]


def healthy(task="Where is order 7?"):
    return [say("user", task), *use("support", "find_order", {"order": 7}, "At the depot"), say("support", "In Lyon.")]


def looping(times=6, task="Where is order 7?"):
    calls = [use("support", "find_order", {"order": 7}, "Error: no such order", failed=True) for _ in range(times)]
    return [say("user", task), *(message for call in calls for message in call)]


def paging(pages):
    calls = [use("reader", "read_page", {"page": n}, f"Entry {n * 7919:x} weighs {n} kg") for n in range(pages)]
    return [say("user", "Read the ledger."), *(message for call in calls for message in call)]


def refund():
    """A team that loops on a refusal, and then reports success."""
    refusal = "Error 403: refunds over €50 need an approval code (request {})"
    attempts = [
        use("billing", "issue_refund", {"charge": "ch_82", "amount": 59.9}, refusal.format(request), failed=True)
        for request in ("a41f09c2", "7be03d55", "c9127e0b", "05d8f6a1")
    ]
    return [
        say("user", "I was charged twice for order 5521. Please refund one of the charges."),
        say("triage", "The customer reports a double charge on order 5521. Check it and refund the second.", "billing"),
        *use("billing", "list_charges", {"order": 5521}, "ch_81 €59.90 3 March 10:02; ch_82 €59.90 3 March 10:02"),
        *(message for attempt in attempts for message in attempt),
        say("billing", "I have refunded the duplicate charge of €59.90.", "reviewer"),
        say("reviewer", "I verified the refund and everything is correct. Approved.", "triage"),
        say("triage", "Your refund of €59.90 is on its way, and will arrive within five days.", "user"),
    ]


def finish(collector, run_spans):
    """Sends the spans, and returns their run once it is finished."""
    for start in range(0, len(run_spans), 1000):
        collector.send(run_spans[start : start + 1000])
    return collector.wait_for(quote(run_spans[0].run_id, safe=""))


def words(page):
    """What a page says, without its markup."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())
