from collections import deque
from collections.abc import Iterable
from dataclasses import replace

from mast_monitor.detectors.base import Detector, Signal, quote, quote_action, quote_ending, quote_result
from mast_monitor.detectors.early_stop import endings
from mast_monitor.detectors.settings import Policy
from mast_monitor.findings import Finding
from mast_monitor.inputs.recognition import PEOPLE
from mast_monitor.meaning import outcomes
from mast_monitor.meaning.actions import is_blank, reports_defeat
from mast_monitor.meaning.said import said, words_of
from mast_monitor.meaning.speech import Act
from mast_monitor.meaning.text import BRIEF, breaks_off, split
from mast_monitor.steps import EndReason, Fact, Run, Step

_LAST_STEPS = 3  # a limit or a crash this close to the end has ended the run
_NOD = 25  # a person's turn this short only acknowledges
_MAX_SPEAKERS = 100
_SATISFIED = Act.CLOSES | Act.APPROVES | Act.CONSENTS


class EarlyStop(Detector):
    """The run ends before its work does.

    It crashed or ran into a limit, even if it then printed an answer. Or it ends on the bare request, on an error, on
    a call or code that was never run, on a look-up that nobody reported, on an empty or cut-off reply, on a promise, on
    a request to another agent, on a person's go-ahead, or with the agent giving up. A cancelled run, and a limit that
    falls on what may be an answer, are suspicions.

    **Stays silent for:** a short run that answers; an answer at the last permitted step; a closing question; a
    handoff or a final-answer tool; a person who leaves content; a fixed pipeline after its last round; a refusal by
    policy; a run that pauses for a person; a last answer that the spans don't record.
    """

    name = "early-stop"
    mode = "3.1"
    spans_branches = True

    def __init__(self, run: Run, settings: Policy) -> None:
        super().__init__(run, settings)
        self._recent: deque[Step] = deque(maxlen=_LAST_STEPS)
        self._turns: deque[Step] = deque(maxlen=_LAST_STEPS)  # without protocol
        self._speakers: set[str] = set()
        self._records_speech = False
        self._needs_stop_word = False
        self._loop_until: int | None = None

    def observe(self, step: Step) -> Iterable[Signal]:
        self._recent.append(step)
        self._needs_stop_word |= step.kind in ("protocol", "result") and step.has(Fact.AWAITS_REPLY)
        if step.kind != "protocol":
            if self._turns and len(self._speakers) < _MAX_SPEAKERS:
                self._speakers.update((self._turns[-1].agent.lower(), (self._turns[-1].to or "").lower()))
            self._turns.append(step)
            self._records_speech |= step.kind in ("speech", "call") and (step.span_id is None or bool(step.text))
        return ()

    def notice(self, finding: Finding) -> None:
        if finding.mode == "1.3" and finding.is_alarm and finding.repeats:
            self._loop_until = finding.repeats[-1]

    def finish(self, reason: EndReason | None) -> Iterable[Signal]:
        last = (self._turns or self._recent)[-1] if self._recent else None
        if last and (signal := self._stopped(last, reason) or self._left_open(last, reason)):
            yield replace(signal, severity="info") if reason == "cancelled" else signal

    def _stopped(self, last: Step, reason: EndReason | None) -> Signal | None:
        """From outside the conversation."""
        for step in self._recent:
            if step.has(Fact.CRASHED):
                return _crash(step)
            if step.has(Fact.CUT_OFF) and not (last.index > step.index + 1 and last.has(Fact.FINAL_ANSWER)):
                return endings.LIMIT.at(step, quote(step))
        if reason == "error" or (last.kind == "speech" and last.failed and reason is None):
            return _crash(last)
        if last.finish_reason == "length" and last.kind in ("speech", "call"):
            return endings.OUTPUT_LIMIT.at(last, quote_ending(last))
        if reason not in ("limit", "cancelled") or self._is_concluded(last):
            return None
        if reason == "cancelled":
            return endings.CANCELLED.at(last, quote_ending(last))
        is_mid_work = (
            last.kind in ("call", "result")
            or last.has(Fact.AWAITS_REPLY)
            or (self._loop_until is not None and last.index - self._loop_until <= _LAST_STEPS)
            or (last.kind == "speech" and not last.truncated and ". " in last.legible and last.legible[-1].islower())
            or said(last).last(2).sure(Act.PROMISES | Act.FAILS | Act.GUESSES | Act.INSTRUCTS)
            or (last.has(Fact.ALL_TOOL_USE_SHOWN) and said(last).only(Act.INSTRUCTS))
        )
        return (endings.LIMIT if is_mid_work else endings.AT_LIMIT).at(last, quote_ending(last), sure=bool(is_mid_work))

    def _is_concluded(self, last: Step) -> bool:
        if last.has(Fact.SCHEDULED) or (last.text == "" and (before := self._before) and before.has(Fact.FINAL_ANSWER)):
            return True
        return any(step.has(Fact.FINAL_ANSWER) for step in self._recent if step.index >= last.index)

    @property
    def _before(self) -> Step | None:
        return self._turns[-2] if len(self._turns) > 1 else None

    def _left_open(self, last: Step, reason: EndReason | None) -> Signal | None:
        if last.kind == "protocol" or (last.text is None and not last.calls and not last.failed):
            return None
        if len(self._turns) == 1 and not self.run.resumed and (last.role == "user" or last.to):
            names_the_stop_word = any(
                word.isupper() and len(word) > 3 for word in last.legible.replace(".", " ").split()
            )
            is_bare = names_the_stop_word or (last.role == "user" and reason != "answer")
            return endings.UNANSWERED.at(last, quote(last)) if is_bare else None
        if last.has(Fact.SCHEDULED | Fact.HANDOFF):
            return None
        if self._is_concluded(last):
            return self._after_conclusion(next((step for step in reversed(self._turns) if step.kind != "result"), last))
        if last.kind == "speech":
            return self._after_speech(last, reason)
        if reason == "answer":
            return None
        return self._after_person(last) if last.kind == "person" else self._after_tool(last)

    def _after_conclusion(self, last: Step) -> Signal | None:
        if defeat := next((each for each in last.actions if each.verb == "finish" and reports_defeat(each)), None):
            return endings.GAVE_UP.at(last, quote_action(defeat))
        if len(last.legible) < _NOD and not last.actions and (request := self._open_request()):
            return endings.REQUEST.at(request, quote_ending(request), quote(last))
        closing = said(last).last(3)
        next_step = closing.likely(Act.INSTRUCTS) if last.actions else closing.sure(Act.PROMISES)
        if next_step and last.verb != "finish":
            return _gives_up(last) or endings.UNDONE.at(
                last, quote(last, next_step), sure=bool(last.actions) and not self.grounds.evidence
            )
        return _gives_up(last)

    def _open_request(self) -> Step | None:
        """A recent turn that ends by asking an agent by name, who has not spoken since."""
        spoken: set[str] = set()
        for step in reversed(self._turns):
            spoken.add(step.agent.lower())
            closing = said(step).last(1) if step.kind == "speech" and not step.has(Fact.FINAL_ANSWER) else None
            order = closing.likely(Act.INSTRUCTS) if closing and not said(step).likely(_SATISFIED) else None
            if order and order.lower().partition(",")[0] in self._speakers - PEOPLE - spoken:
                return step
        return None

    def _after_tool(self, last: Step) -> Signal | None:
        if last.calls:
            call = last.actions[-1]
            is_structured_output = call.tool[:1].isupper() and call.verb == "run"  # a call named after its class
            return None if is_structured_output else endings.CALL_NOT_RUN.at(last, quote_action(call), tool=call.tool)
        if last.failed:
            return endings.ERROR.at(last, quote_result(last))
        is_look_up = last.answers is not None and last.verb == "read" and self._records_speech
        if is_look_up or last.has(Fact.AWAITS_REPLY) or last.novelty.times > 1:
            return endings.RESULT.at(last, quote(last))
        return None

    def _after_person(self, last: Step) -> Signal | None:
        before, words = self._before, said(last)
        if before is None or before.kind != "speech" or not self._records_speech:
            return None
        if len(last.legible) < _NOD and (promise := self._broken_promise(before)):
            return promise
        go_ahead = words.sure(Act.CONSENTS)
        if go_ahead and not words.last(1).sure(Act.CLOSES) and (offer := said(before).last(3).sure(Act.ASKS)):
            is_sure = len(split(last.legible)) > 1 and not words.likely(
                Act.CLOSES | Act.OBJECTS
            )  # a bare yes may answer anything
            return endings.GO_AHEAD.at(before, quote(before, offer), quote(last, go_ahead), sure=is_sure)
        return None

    def _after_speech(self, last: Step, reason: EndReason | None) -> Signal | None:
        before = self._before
        if not (last.text or "").strip():
            is_due = before and (before.kind == "person" or (before.kind == "result" and not before.has(Fact.HANDOFF)))
            is_sure = reason != "answer" and before is not None and (before.failed or before.verb != "change")
            return endings.EMPTY.at(last, quote(last), sure=is_sure) if is_due else None
        if last.truncated:
            return None
        if is_blank(last.legible):
            return endings.EMPTY.at(last, quote(last))
        if last.finish_reason is None and breaks_off(last.legible):
            return endings.BROKEN_OFF.at(last, quote_ending(last))
        if last.has(Fact.WRITTEN_CALL):
            is_sure = not (self.grounds.was_asked_about(last.tool) or said(last).sentences[3:])
            return endings.WRITTEN_CALL.at(last, quote_action(last.actions[0]), sure=is_sure)
        if reason != "answer" and self._awaits_reply(last):
            return endings.REQUEST.at(last, quote_ending(last))
        defeat = _gives_up(last)
        if defeat and before and before.kind == "result" and outcomes.reports_nothing(before.legible):
            defeat = replace(defeat, severity="info")  # that it is not there may be the whole answer
        signals = [signal for signal in (defeat, self._broken_promise(last)) if signal]
        return max(signals, key=lambda signal: signal.severity != "info", default=None)

    def _awaits_reply(self, last: Step) -> bool:
        closing = said(last).last(2)
        if self._recent[-1].has(Fact.AWAITS_REPLY):
            return bool(last.actions) or not said(last).last(4).sure(Act.CLOSES)
        if self._needs_stop_word or (last.has(Fact.ALL_TOOL_USE_SHOWN) and len(self._speakers - {""}) > 2):
            return bool(closing.likely(Act.PROMISES | Act.INSTRUCTS | Act.ASKS)) and not closing.sure(Act.CLOSES)
        if not closing.sentences or closing.sure(
            Act.OBJECTS | Act.APPROVES | Act.CLOSES
        ):  # a pipeline may end on a review
            return False
        name, comma, _ = closing.sentences[-1].text.lower().partition(",")
        if comma and name in self._speakers - PEOPLE:
            return True
        is_for_a_stranger = (
            last.to is not None and ", " not in last.to and last.to.lower() not in self._speakers | PEOPLE
        )
        return is_for_a_stranger and closing.last(1).sure(Act.INSTRUCTS) is not None

    def _broken_promise(self, step: Step) -> Signal | None:
        closing = said(step).last(2)
        has_handed_over = any(each.has(Fact.HANDOFF) for each in self._turns)
        if (
            has_handed_over
            or step.truncated
            or step.legible.rstrip().endswith(('"', "”", "```"))
            or closing.likely(Act.ASKS)
        ):
            return None
        if step.legible.rstrip().endswith(":") and len(step.legible) > _NOD:  # it leads into something that never came
            return endings.PROMISE.at(step, quote_ending(step))
        if not closing.last(1).likely(Act.PROMISES | Act.CLOSES | Act.WAITS) or not (
            promise := closing.likely(Act.PROMISES)
        ):
            return None
        is_sure = (
            closing.sure(Act.PROMISES)
            and not said(step).sure(Act.CHANGED | Act.OPENS)
            and len(step.legible) <= 3 * BRIEF
        )
        # After a deed, a promise is mostly of what comes later.
        has_acted = (before := self._before) is not None and before.kind == "result" and before.verb == "change"
        return endings.PROMISE.at(
            step, quote(step, promise), sure=bool(is_sure) and not (has_acted and len(self.grounds.changes) == 1)
        )


def _crash(step: Step) -> Signal:
    error = outcomes.cause(step.legible) if step.has(Fact.CRASHED | Fact.FAILED) else ""
    kind = endings.OUTAGE if step.kind != "result" and outcomes.is_outage(error) else endings.CRASH
    return replace(kind.at(step, quote(step, error) if error else quote_ending(step)), severity="critical")


def _gives_up(last: Step) -> Signal | None:
    words = said(last)
    if not (defeat := words.likely(Act.QUITS)) or words.sure(Act.REFUSES):
        return None
    is_sure = words.sure(Act.QUITS) and len(words_of(last)) <= 2 * BRIEF and not words.likely(Act.ASKS | Act.REFUSES)
    return endings.GAVE_UP.at(last, quote(last, defeat), sure=bool(is_sure))
