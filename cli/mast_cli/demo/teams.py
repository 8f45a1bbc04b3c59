"""Small scripted teams. Each yields after every turn, so that its caller sets the pace."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from mast_tracer import message, tool_call


@dataclass(frozen=True, slots=True)
class Team:
    service: str
    task: str
    play: Callable[[], Iterator[None]]


def _say(sender: str, to: str, text: str) -> Iterator[None]:
    message(sender, text, to=to)
    yield


def _use(agent: str, tool: str, result: str, *, failed: bool = False, **arguments: object) -> Iterator[None]:
    tool_call(agent, tool, arguments=arguments, result=result, error=failed)
    yield


def _healthy() -> Iterator[None]:
    yield from _say("planner", "searcher", "Find Friday's trains from Paris to Lyon. Go through all the pages.")
    for page, trains in enumerate(("06:52 €89, 07:58 €104", "11:52 €61, 13:00 €45", "17:55 €97, 20:52 €58"), 1):
        yield from _use("searcher", "timetable", f"Page {page} of 3: {trains}", route="Paris-Lyon", page=page)
    yield from _say("searcher", "planner", "The cheapest of the six leaves at 13:00 and costs €45.")
    yield from _say("planner", "user", "Take the 13:00 on Friday: at €45 it is the cheapest train to Lyon.")


def _looping() -> Iterator[None]:
    yield from _say("triage", "billing", "The customer was charged twice for order 5521. Refund the second charge.")
    yield from _use("billing", "list_charges", "ch_81: €59.90 on 3 March; ch_82: €59.90 on 3 March", order=5521)
    for _ in range(6):
        refusal = "Error: refunds over €50 need an approval code"
        yield from _use("billing", "refund", refusal, failed=True, charge="ch_82", amount=59.9)
    yield from _say("billing", "user", "Charge ch_82 is a duplicate. Its refund needs a supervisor's approval code.")


def _resetting() -> Iterator[None]:
    yield from _say("editor", "analyst", "Collect the fees of the three providers, then draft the comparison.")
    yield from _use("analyst", "fetch_fees", "Northpay 1.4%; Tillo 1.9%; Quill 1.2% plus €0.25", region="EU")
    yield from _say("analyst", "editor", "I have the fees of all three. The payout times come next.")
    yield from _use("analyst", "fetch_payouts", "Northpay 2 days; Tillo 1 day; Quill 7 days", region="EU")
    yield from _say("analyst", "editor", "Hello! I'm ready to help. What task would you like me to work on?")
    yield from _say("editor", "analyst", "You were comparing payment providers. Write up the figures that you found.")
    yield from _say("analyst", "user", "Northpay is cheapest on small payments, and Tillo pays out fastest, in 1 day.")


def _stopping_early() -> Iterator[None]:
    yield from _say("lead", "builder", "Build version 2.4, upload it, and report the download link.")
    yield from _use("builder", "build", "Built app-2.4.tar.gz (18 MB)", version="2.4")
    denied = "Traceback (most recent call last):\nPermissionError: no write access to releases/"
    yield from _use("builder", "upload", denied, failed=True, file="app-2.4.tar.gz")


TEAMS = (
    Team("trip-planner", "Find the cheapest train from Paris to Lyon on Friday.", _healthy),
    Team("support-desk", "I was charged twice for order 5521. Please refund one of the charges.", _looping),
    Team("market-research", "Compare three payment providers on fees and payout times.", _resetting),
    Team("release-crew", "Publish version 2.4 and send me the download link.", _stopping_early),
)
