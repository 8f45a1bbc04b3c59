from collections import deque
from collections.abc import Iterable
from dataclasses import replace

from mast_monitor.detectors.base import Detector, Failure, Signal, quote
from mast_monitor.detectors.settings import Policy
from mast_monitor.meaning.actions.commands import only_talks
from mast_monitor.meaning.novelty.messages import is_small_talk
from mast_monitor.meaning.said import said
from mast_monitor.meaning.speech import Act
from mast_monitor.meaning.text import BRIEF, read
from mast_monitor.steps import Fact, Run, Step

_STOP_WORD_LENGTH = 40
_ADDRESSES = Act.CLOSES | Act.ASKS | Act.FAILS | Act.WAITS | Act.INSTRUCTS | Act.OPENS | Act.OBJECTS

_IDLE = Failure("", "The work ended at step {end}, and {count} more turns added nothing.")


class IdleTurns(Detector):
    """The work is done and accepted, and agents go on for three more turns that add nothing.

    Such a turn is empty, remarks on an empty one, repeats a stop word or the answer, only thanks, agrees or takes
    leave, or is an `echo` in a shell. Where a person takes part, it takes more than twice as many.

    **Stays silent for:** an ordinary exchange of thanks; one round in which each agent signs off; thanks that come
    with a question, a figure or more work.
    """

    name = "idle-turns"
    mode = "1.5"

    def __init__(self, run: Run, settings: Policy) -> None:
        super().__init__(run, settings)
        self._work: Step | None = None
        self._idle: deque[Step] = deque(maxlen=settings.idle_limit + 8)
        self._count = 0

    def observe(self, step: Step) -> Iterable[Signal]:
        if step.kind == "protocol" or (step.kind == "result" and step.verb == "note" and self._idle):
            return
        if self._work is None or not self._adds_nothing(step, self._work):
            self._work, self._count = step if step.index and step.kind != "person" else None, 0
            self._idle.clear()
            return
        self._idle.append(step)
        self._count += 1
        # The first reply accepts the work, and so is not idle itself.
        is_second_round = any(each.agent == step.agent and each is not step for each in self._idle)
        has_person = any(each.kind == "person" and each.agent == "user" and each.text for each in self._idle)
        limit = 2 * self.settings.idle_limit + 1 if has_person else self.settings.idle_limit
        if self._count > limit and is_second_round:
            first = next((each for each in self._idle if each.kind != "person"), step)
            evidence = [quote(each) for each in self._idle if each.text] or [quote(self._work)]
            signal = _IDLE.at(first, *evidence, end=self._work.index, count=self._count)
            yield replace(signal, repeats=[each.index for each in self._idle], pattern=first.agent)

    def _adds_nothing(self, step: Step, work: Step) -> bool:
        text = step.text
        if step.verb == "note" and step.kind != "result" and only_talks(step.actions[0].request or ""):
            is_closing = said(step).sure(Act.CLOSES) and not said(step).likely(Act.PROMISES)
            return self._idle[-1].verb == "note" if self._idle else bool(is_closing)
        if text is None or step.kind in ("call", "result") or step.truncated or step.has(Fact.SCHEDULED):
            return False
        if not text.strip():
            return work.kind == "speech"
        is_stop_word = step.has(Fact.FINAL_ANSWER) and len(text) < _STOP_WORD_LENGTH
        if work.has(Fact.FINAL_ANSWER) and (text == work.text or is_stop_word or len(text) < _STOP_WORD_LENGTH // 2):
            return True
        if len(text) > 2 * BRIEF or step.opaque or (work.kind == "result" and not self._idle):
            return False
        if read(text).figures - read(work.legible).figures:
            return False
        is_polite = len(text) < _STOP_WORD_LENGTH and said(step).only(Act.CLOSES | Act.CONSENTS | Act.APPROVES)
        if not self._idle:
            return not read(text).words or is_polite or is_small_talk(step)
        if not (self._idle[-1].text or "").strip():  # after silence, anything that addresses the silent one
            return any(each.text for each in self._idle) or said(step).likely(_ADDRESSES) is not None
        is_parting = len(text) < BRIEF and said(step).sure(Act.CLOSES) and not said(step).sure(Act.ASKS)
        is_restated = read(text).stems <= read(work.legible).stems or (
            len(read(text).stems - read(work.legible).stems) == 1 and read(text).stems & read(work.legible).stems
        )
        return bool(is_parting or is_polite or is_restated) or is_small_talk(step)
