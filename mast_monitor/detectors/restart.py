from collections.abc import Iterable

from mast_monitor.detectors.base import Detector, Failure, Signal, quote
from mast_monitor.detectors.settings import Policy
from mast_monitor.meaning.said import said
from mast_monitor.meaning.speech import Act
from mast_monitor.meaning.text import BRIEF, likeness, read, rewords, whole
from mast_monitor.steps import Fact, Run, Step

_LEAST_WORK = 2
_LEAST_OPENING = 25
_NOD = 5  # characters
_MAX_SPEAKERS = 100
_RESTATED = 0.7
_DONE = Act.CHANGED | Act.CLOSES

_REPLAN = Failure(
    "replan",
    "{agent} dropped its plan and started over.",
    "Carry what was learned into the new plan, and find what stalled the old one.",
)
_GREETING = Failure(
    "greeting",
    "{agent} greeted anew or asked for the task, in the middle of the work.",
    "Check that the history reaches the model on every turn: the session's id, its store, and what trimming drops.",
)
_OPENING = Failure(
    "opening",
    "The opening came again, and {agent} began the work anew.",
    "Find what posts the opening again, such as a retry around the whole run, and resume from saved state.",
)


class Restart(Detector):
    """The conversation starts over in the middle of the work.

    An orchestrator drops its plan. Or an agent greets anew, or asks what the task is. Or the opening comes again, or an
    agent says that it starts over, and its first move follows again.

    **Stays silent for:** a first plan or a recap that quotes the task; the task handed to another agent; a person's
    new request or greeting; a new agent that introduces itself; "anything else?"; a new approach after an error.
    """

    name = "restart"
    mode = "2.1"
    reads_session = True

    def __init__(self, run: Run, settings: Policy) -> None:
        super().__init__(run, settings)
        self._opening: Step | None = None
        self._first_move: Step | None = None
        self._is_routine = False  # the opening is a prompt like "next chapter", which came again at once
        self._reopened: Step | None = None
        self._previous: Step | None = None
        self._speakers: set[str] = set()
        self._last_speech: Step | None = None
        self._newcomer_is_due = 0  # for this many messages
        self._work = 0

    def observe(self, step: Step) -> Iterable[Signal]:
        if step.has(Fact.REPLAN):
            yield _REPLAN.at(step, quote(step))
        if step.has(Fact.NEW_TURN):
            self._is_routine = True  # each turn has an opening of its own
        if step.kind == "protocol":
            return
        if step.kind == "speech" and len(step.legible) <= BRIEF and step.agent in self._speakers:
            yield from self._greets(step)
        if self._opening and step.kind != "result":
            yield from self._starts_over(self._opening, step)
        self._remember(step)

    def _remember(self, step: Step) -> None:
        is_reply = self._previous is not None and self._previous.kind == "person"
        if self._opening is None and not self._work and step.kind in ("person", "speech"):
            if len(step.text or "") >= _LEAST_OPENING and not (
                step.kind == "speech"
                and (is_reply or (not step.to and len(step.legible) <= BRIEF and said(step).sure(Act.OPENS)))
            ):
                self._opening = step
        elif step.kind != "person":
            self._work += 1
            self._first_move = self._first_move or step
        if step.has(Fact.HANDOFF):
            self._newcomer_is_due = 2  # the old agent may first say goodbye, and the new one may go by its name
        elif step.kind == "speech":
            self._newcomer_is_due, self._last_speech = max(0, self._newcomer_is_due - 1), step
        if step.kind != "person" and len(self._speakers) < _MAX_SPEAKERS:
            self._speakers.add(step.agent)
        self._previous = step

    def _greets(self, step: Step) -> Iterable[Signal]:
        previous, words = self._previous, said(step)
        if not ((self._work or step.novelty.repeats) and previous and previous.legible.strip()) or previous.has(
            Fact.FINAL_ANSWER
        ):
            return
        greeting = words.likely(Act.OPENS)
        if (
            previous.kind == "result"
            and len(previous.legible) < BRIEF
            and read(previous.legible).stems & read(greeting or "").stems
        ):
            return  # it may quote what it has read
        if not greeting or words.sure(Act.FAILS | Act.CLOSES) or read(step.legible).figures:
            return
        # A person who greets, thanks or starts afresh has earned a greeting.
        if previous.kind == "person" and (
            said(previous).likely(Act.OPENS) or said(previous).sure(Act.CLOSES | Act.RESTARTS)
        ):
            return
        is_all_it_does = bool(words.last(1).likely(Act.OPENS | Act.ASKS | Act.INSTRUCTS))
        topic = read(previous.legible).stems | read(self._opening.legible if self._opening else "").stems
        is_on_topic = len(read(step.legible).stems & topic) > 1 and not step.novelty.repeats
        # In reply to a person, one question may be a plain "with what?", so it takes a greeting too.
        openers = sum(bool(each.likely & Act.OPENS) for each in words.sentences)
        has_concluded = any(each.likely & _DONE and not each.likely & Act.OPENS for each in words.sentences)
        is_full = openers > 1 or step.novelty.repeats or (previous.kind != "person" and not has_concluded)
        is_sure = bool(words.sure(Act.OPENS) and is_full) and is_all_it_does and not is_on_topic
        may_be_a_greeting = (
            previous.kind == "person"
            and len(previous.legible) <= _NOD
            and previous.legible.isalpha()
            and previous.legible.isascii()
        )
        if words.sure(Act.OPENS) and not self._newcomer_is_due:
            before = [quote(self._last_speech)] if self._last_speech else []
            yield _GREETING.at(step, *before, quote(step, greeting), sure=is_sure and not may_be_a_greeting)

    def _starts_over(self, opening: Step, step: Step) -> Iterable[Signal]:
        reopened, first, self._reopened = self._reopened, self._first_move, None
        if first is None or self._is_routine or step.has(Fact.SCHEDULED):
            return
        is_same = whole(step.text, step.truncated) == opening.text
        if self._work < _LEAST_WORK or (
            is_same
            and self._previous is not None
            and self._previous.asked_at is None
            and self._work <= 3
            and step.kind == "person"
            and self._previous.kind == "speech"
        ):
            self._is_routine = is_same
        elif is_same and step.kind == "speech" and (step.agent, step.to) == (opening.agent, opening.to):
            yield _OPENING.at(step, quote(opening), quote(step))
        elif step.text == first.text and step.agent == first.agent and self._restates(opening, first):
            yield _OPENING.at(step, quote(first), quote(step))
        elif step.kind != "person" and reopened and _redoes(first, step):
            yield _OPENING.at(step, quote(first), quote(reopened), quote(step))
        elif step.kind != "call" and (is_same or _reopens(opening, step)):
            self._reopened = step

    def _restates(self, opening: Step, first: Step) -> bool:
        """Whether a team's first move was to post the task in words of its own."""
        asked, previous = read(opening.legible).stems, self._previous
        is_in_a_team = (
            first.kind == "speech"
            and previous is not None
            and previous.kind == "speech"
            and previous.agent != first.agent
        )
        return (
            is_in_a_team
            and len(first.legible) > BRIEF // 2
            and len(asked & read(first.legible).stems) > _RESTATED * len(asked)
        )


def _reopens(opening: Step, step: Step) -> bool:
    if len(step.legible) <= 2 * len(opening.legible) + 100 and rewords(opening.legible, step.legible, _RESTATED):
        return True
    return step.kind == "speech" and len(step.legible) <= BRIEF and said(step).likely(Act.RESTARTS) is not None


def _redoes(first: Step, step: Step) -> bool:
    if (step.agent, step.to, step.kind, step.tool) != (first.agent, first.to, first.kind, first.tool):
        return False
    if step.calls:
        return step.verb != "steer" and step.actions[0].request == first.actions[0].request is not None
    return bool(step.legible) and step.to is not None and likeness(first.legible, step.legible) >= _RESTATED
