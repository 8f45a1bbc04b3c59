from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from mast_monitor.detectors.base import Detector, Failure, Signal, quote, quote_action
from mast_monitor.detectors.settings import Policy
from mast_monitor.meaning.outcomes import reports_failure
from mast_monitor.meaning.said import said
from mast_monitor.meaning.speech import Act
from mast_monitor.meaning.text import BRIEF, labelled_figures, likeness, read
from mast_monitor.steps import Run, Step

_WINDOW = 16
_REQUEST = Act.ASKS | Act.CONSENTS | Act.INSTRUCTS | Act.PROMISES  # each time it may call for something new
_SAME_QUESTION = 0.8
_PLAIN_QUESTION = 80  # characters

_ASKED_AGAIN = Failure("detail", "{agent} asked for a detail that the person had given before.")
_SAID_BEFORE = Failure("answered", "{agent} asked a question that the person seems to have answered before.")
_TOLD_AGAIN = Failure(
    "told again",
    "The person has told {agent} the same thing {times} times.",
    "Check that each of the person's turns reaches the prompt, and hand over to a human when one comes a third time.",
)


class _Given(NamedTuple):
    turn: Step
    figure: str
    label: frozenset[str]  # the words before it
    question: str  # to which it was the answer


class AskedAgain(Detector):
    """An agent asks a person for a detail that the person has given, such as an order number.

    A detail is a number or an id. It is recognised by the words before it, or by the question that it answered. The
    finding is an alarm if the question is a plain one, or once the person gives the same detail again. A person who has
    to say the same thing three times shows a lost history too.

    **Stays silent for:** asking for another or a new one; asking again after the detail led to an error or to nothing;
    a question that the person has not answered; a person who insists against a refusal.
    """

    name = "asked-again"
    mode = "1.4"
    reads_session = True

    def __init__(self, run: Run, settings: Policy) -> None:
        super().__init__(run, settings)
        self._given: deque[_Given] = deque(maxlen=_WINDOW)
        self._reply: Step | None = None  # the agent's last message
        self._asked: tuple[Step, _Given, str] | None = None

    def observe(self, step: Step) -> Iterable[Signal]:
        if step.kind == "person" and step.legible:
            yield from self._on_person(step)
        elif step.kind == "result" and (step.failed or step.outcome == "empty" or step.text is None):
            self._given.clear()
        elif step.kind == "speech":
            self._reply = step
            if self._given and 0 < len(step.legible) <= 2 * BRIEF:
                yield from self._on_question(step)

    def _on_person(self, turn: Step) -> Iterable[Signal]:
        asked, reply, self._asked, self._reply = self._asked, self._reply, None, None
        if len(turn.legible) > 5 * BRIEF:
            return
        if asked and read(turn.legible).figures == {asked[1].figure} and said(turn).likely(Act.OBJECTS):
            yield _ASKED_AGAIN.at(asked[0], quote(asked[1].turn), quote(asked[0], asked[2]), quote(turn))
        elif reply and len(turn.legible) < _PLAIN_QUESTION and (question := said(reply).last(1).likely(Act.ASKS)):
            is_same_exchange = (
                turn.novelty.repeats and reply.novelty.repeats and turn.novelty.repeats[-2].step < turn.index - 2
            )
            if (is_same_exchange and not said(turn).sure(Act.CONSENTS)) or said(turn).sure(Act.OBJECTS):
                yield _SAID_BEFORE.at(reply, quote(reply, question), quote(turn), sure=False)
        times, limit = 0 if reports_failure(turn.legible) else turn.novelty.times, self.settings.repeat_limit
        if reply and times >= limit and len(read(turn.legible).stems) > 2:
            was_served = self.grounds.changed_since(turn.novelty.repeats[-2].step)
            if not (was_served or said(reply).likely(Act.REFUSES | Act.FAILS | Act.QUITS)):
                told = [quote_action(each) for each in turn.novelty.repeats]
                is_an_answer = said(reply).sure(Act.ASKS) and (read(turn.legible).figures or reply.novelty.repeats)
                is_a_complaint = said(turn).likely(Act.OBJECTS | Act.FAILS) or not said(turn).likely(_REQUEST)
                is_sure = bool(is_an_answer or (times > limit and is_a_complaint))
                yield _TOLD_AGAIN.at(reply, *told, quote(reply), sure=is_sure, times=times)
        if figures := labelled_figures(turn.legible):
            question = (said(reply).likely(Act.ASKS) if reply and len(turn.legible) < BRIEF else None) or ""
            self._given.extend(_Given(turn, figure, label, question) for figure, label in figures)

    def _on_question(self, step: Step) -> Iterable[Signal]:
        question, request = said(step).sure(Act.ASKS), self.grounds.request
        if not question or read(step.legible).figures or request is None:
            return
        stems = read(question).stems
        for given in reversed(self._given):
            is_named = len(given.label) > 1 and given.label <= stems
            if is_named or (given.question and likeness(given.question, question) >= _SAME_QUESTION):
                if request is not given.turn and not read(request.legible).stems.isdisjoint(given.label or stems):
                    return  # the person has brought up another one
                self._asked = (step, given, question)
                is_plain = len(step.legible) <= _PLAIN_QUESTION and question.endswith(("?", "\uff1f")) and is_named
                is_plain = is_plain and not said(request).likely(Act.CHANGED)  # then the old detail may be out of date
                yield _ASKED_AGAIN.at(step, quote(given.turn), quote(step, question), sure=is_plain)
                return
