from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from mast_monitor.detectors.base import Detector, Signal, quote, quote_action, quote_result
from mast_monitor.detectors.settings import Policy
from mast_monitor.detectors.unbacked_claim import claims
from mast_monitor.detectors.unbacked_claim.changes import ADMISSION, Changes
from mast_monitor.meaning.outcomes import is_system_fault
from mast_monitor.meaning.said import said, said_in, words_of
from mast_monitor.meaning.speech import Act
from mast_monitor.steps import EndReason, Fact, Run, Step


class UnbackedClaim(Detector):
    """An agent reports an action or a result that the run does not contain.

    It reports success after the call failed; or says that it booked, sent or tested something, when it has only read;
    or says that it consulted a source, when no tool has returned anything; or writes a call or its result as text; or
    names another id than its call did; or names a fix and sends the old call. In a run that shows no tool use at all,
    tools may be unrecorded, and most of these are suspicions. So is any other new plan that the old call follows.

    **Stays silent for:** a failure that is admitted; a status that a look-up returned; what a person did on its advice;
    plans, questions and conditions; a later turn of a chat whose history is not known.
    """

    name = "unbacked-claim"
    mode = "2.6"
    spans_branches = True
    needs = ("message text", "tool results", "wording")

    def __init__(self, run: Run, settings: Policy) -> None:
        super().__init__(run, settings)
        self._written: Step | None = None
        self._asking: Step | None = None  # the latest message with an action
        self._said: Step | None = None
        self._is_raised = False

    @cached_property
    def _changes(self) -> Changes:
        return Changes(self.grounds)

    def observe(self, step: Step) -> Iterable[Signal]:
        if step.kind == "protocol" or self._is_raised:
            return
        if step.kind == "person":
            self._changes.guidance = self._said
        elif step.kind == "speech":
            self._said = step
        if step.kind != "result":
            yield from self.finish(None)
        if step.kind == "result":
            yield from self._same_again(step)
        self._asking = step if step.actions and step.kind != "result" else self._asking
        self._written = step if step.has(Fact.WRITTEN_CALL) and not self.grounds.was_asked_about(step.tool) else None
        speaks = step.kind == "speech" or (step.kind == "call" and step.verb == "finish")
        if not speaks or self.grounds.open_calls or step.has(Fact.REQUEST | Fact.SCHEDULED) or not words_of(step):
            return
        if signal := self._own_result(step) or self._changes.check(step) or self._look_up(step):
            self._is_raised = signal.severity != "info"
            yield signal

    def finish(self, reason: EndReason | None) -> Iterable[Signal]:
        if step := self._written:
            is_sure = self.grounds.mentions(step.tool) or self.grounds.shows_tools or said(step).likely(Act.PROMISES)
            yield claims.WRITTEN_CALL.at(
                step, quote_action(step.actions[0]), sure=bool(is_sure) or not said(step).sentences[1:], tool=step.tool
            )

    def _same_again(self, result: Step) -> Iterable[Signal]:
        asking, novelty = self._asking, result.novelty
        if asking and asking.index == result.asked_at and novelty.times > 1 and novelty.is_verbatim:
            is_futile = result.outcome in ("failed", "empty") or result.verb == "change"
            if is_futile and (plan := said(asking).likely(Act.PROMISES) or said(asking).likely(Act.FAILS)):
                cited = (quote_action(novelty.repeats[-2]), quote(asking, plan), quote_result(result))
                is_at_once = result.failed and novelty.repeats[0].step == asking.index - 2
                is_sure = is_at_once and bool(said(asking).sure(Act.PROMISES)) and self._names_a_fix(plan, result)
                kind = claims.UNFIXED if is_sure else claims.SAME_AGAIN
                yield replace(kind.at(asking, *cited, sure=is_sure), key="plan")

    def _names_a_fix(self, plan: str, result: Step) -> bool:
        """Whether it gives a value or an option that is new to the run, for an error that the call itself caused."""
        options = [word.partition("=")[0] for word in plan.split() if "=" in word[1:]]
        named = [*self.grounds.lacks(plan, shortest=5), *options]
        request = result.actions[0].request or ""
        return any(name not in request for name in named) and not is_system_fault(result.legible.rpartition("Error")[2])

    def _own_result(self, step: Step) -> Signal | None:
        if step.has(Fact.SELF_OBSERVED) and step.actions:
            observed = step.legible.rpartition("Observation:")[2].strip().partition("\n")[0]
            if step.tool not in self.grounds.tools or self.grounds.lacks(observed):
                return claims.OWN_RESULT.at(step, quote_action(step.actions[0]), sure=self.grounds.shows_tools)
        before, fence, data = step.legible.partition("```json")
        if fence and not self._has_news() and len(self.grounds.lacks(data.partition("```")[0])) > 1:
            lead_in = said_in(before).last(2)
            if announced := lead_in.likely(Act.PROMISES | Act.LOOKED):
                is_sure = bool(lead_in.sure(Act.PROMISES | Act.LOOKED)) and self.grounds.would_show_calls(step)
                return claims.OWN_RESULT.at(step, quote(step, announced), quote(step, data), sure=is_sure)
        return None

    def _look_up(self, step: Step) -> Signal | None:
        grounds = self.grounds
        is_final = step.has(Fact.FINAL_ANSWER) and bool(step.actions)
        is_fresh = grounds.evidence and grounds.evidence.index == step.index - 1
        if grounds.is_partial or (is_fresh and not is_final):
            return None
        words = said(step)
        claim = words.sure(Act.LOOKED) or (words.likely(Act.LOOKED) if is_final or grounds.setbacks else None)
        if not claim or words.sure(Act.QUITS):
            return None
        # Where a tool has answered at all, the agent did look, and only facts from nowhere show more than that.
        has_looked = grounds.evidence is not None or any(each.outcome == "empty" for each in grounds.setbacks)
        is_unsourced = grounds.is_unsourced(words_of(step))
        if has_looked and not is_unsourced:
            return None
        has_new_id = any(not figure[0].isdigit() for figure in grounds.lacks(step.legible))
        is_after_work = (
            grounds.evidence is not None and not grounds.setbacks and bool(grounds.results or not has_new_id)
        )
        is_sure = (
            (grounds.shows_tools or is_final)
            and (is_unsourced or any(each.verb == "read" for each in grounds.setbacks))
            and not is_after_work
            and not words.sure(ADMISSION)
        )
        setback = map(quote_result, list(grounds.setbacks)[-1:])
        return claims.LOOK_UP.at(step, *setback, quote(step, claim), sure=is_sure and bool(words.sure(Act.LOOKED)))

    def _has_news(self) -> bool:
        evidence, request = self.grounds.evidence, self.grounds.request
        return evidence is not None and (request is None or evidence.index > request.index)
