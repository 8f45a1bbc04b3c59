from collections import deque
from collections.abc import Iterable

from mast_monitor.detectors.base import Detector, Failure, Signal, quote, quote_ending
from mast_monitor.detectors.settings import Policy
from mast_monitor.findings import Severity
from mast_monitor.meaning.novelty.messages import is_small_talk, repeats_itself
from mast_monitor.meaning.said import said
from mast_monitor.meaning.speech import Act
from mast_monitor.meaning.text import likeness, read, shares_a_subject
from mast_monitor.steps import Fact, Run, Step

_REQUESTS = 24
_LEAST_ANSWER = 30  # bytes; a shorter reply, such as "Done.", fits many requests
_UNRELATED = 0.2

_SAID_AGAIN = Failure("again", "{agent} sent {what} {times} times, with nothing new between.")
_CANNED = Failure(
    "canned",
    "{agent} gave the same reply to {times} different requests.",
    "Check that each new request reaches the prompt, and that no cache or fallback answers in the model's place.",
)
_RUNAWAY = Failure(
    "runaway",
    "{agent} repeated itself within one message, again and again.",
    "Set a repetition penalty or a lower output limit, and retry a reply that degenerates.",
)


class RepeatedMessage(Detector):
    """An agent says the same thing for the third time, in the same or other words, and nothing new came between.

    This covers one agent on its own, and any number that pass the same messages round. It also finds one reply that is
    given to three different requests, and one message that repeats itself to its end.

    **Stays silent for:** one instruction or confirmation for each of several items; "continue" that brings new work
    each time; a refusal repeated to a person who insists; like answers to like questions; code posted again with a
    change; one message sent to several agents; ledgers; the rounds of a fixed pipeline, unless they say the very same
    words.
    """

    name = "repeated-message"
    mode = "1.3"
    reads_session = True
    needs = ("message text",)

    def __init__(self, run: Run, settings: Policy) -> None:
        super().__init__(run, settings)
        self._has_ended = False
        self._answered: deque[tuple[Step, Step]] = deque(maxlen=_REQUESTS)  # a person's requests, with the replies

    def observe(self, step: Step) -> Iterable[Signal]:
        if step.kind not in ("speech", "call"):
            return
        is_after_the_end, self._has_ended = self._has_ended, step.has(Fact.FINAL_ANSWER)  # which is `idle-turns`
        if repeats_itself(step.legible):
            yield _RUNAWAY.at(step, quote_ending(step))
        if step.kind == "speech" and (request := self.grounds.request) and request.kind == "person":
            self._answered.append((request, step))
        novelty, limit = step.novelty, self.settings.repeat_limit
        if len(novelty.repeats) < limit or self._has_ended or is_after_the_end or _is_routine(step):
            return
        if novelty.times >= limit:
            severity: Severity = "critical" if novelty.times >= 3 * limit else "warning"
            what = "the same message" if novelty.is_verbatim else "nearly the same message"
            # A command that is written in the message is a call, and its result decides.
            if not (is_small_talk(step) or (step.actions and self.grounds.shows_tools)):
                yield _SAID_AGAIN.loop(
                    novelty.repeats[-novelty.times :], severity=severity, what=what, times=novelty.times
                )
        elif len(step.legible.encode(errors="replace")) >= _LEAST_ANSWER:
            yield from self._canned(step)

    def _canned(self, reply: Step) -> Iterable[Signal]:
        requests: dict[int, Step] = {}
        for request, answer in reversed(self._answered):
            is_new = all(likeness(request.legible, other.legible) <= _UNRELATED for other in requests.values())
            if answer.text == reply.text and is_new and read(request.legible).stems and not is_small_talk(request):
                requests[answer.index] = request
        spare = len(requests) - self.settings.repeat_limit
        if reply.index not in requests or spare < 0 or self.grounds.changed_since(requests[reply.index].index):
            return
        # Requests may ask one thing in other words. Then the reply names their subject, or gives a figure.
        on_subject = sum(shares_a_subject(reply.legible, each.legible) for each in requests.values())
        insists = any(said(each).sure(Act.OBJECTS) for each in requests.values())
        refuses = bool(said(reply).likely(Act.REFUSES))
        if refuses and (insists or on_subject):
            return
        are_questions = all(said(each).likely(Act.ASKS) for each in requests.values())
        figures, waits = read(reply.legible).figures, said(reply).likely(Act.WAITS)
        may_fit = on_subject > 1 or waits or (on_subject and figures)
        is_doubtful = insists or refuses or figures or (on_subject and are_questions) or said(reply).likely(Act.ASKS)
        is_sure = not may_fit and (spare > 0 or not is_doubtful)
        if not (is_sure or spare) and min(requests) < 0:
            return  # the next turn will tell, and a suspicion here would stay beside its alarm
        repeats = [each for each in reply.novelty.repeats if each.step in requests]
        asked = [quote(each) for each in requests.values()]
        yield _CANNED.loop(repeats, *asked, severity="warning" if is_sure else "info", times=len(requests))


def _is_routine(step: Step) -> bool:
    """Fixed rounds resend the code and approve it again. `unchanged-work` says when that is a failure."""
    return step.has(Fact.SCHEDULED) and bool(read(step.legible).code or said(step).likely(Act.APPROVES))
