"""Holds a report of a change against the changes that the run made."""

from mast_monitor.detectors.base import Failure, Signal, quote, quote_action, quote_result
from mast_monitor.detectors.unbacked_claim import claims
from mast_monitor.meaning.actions import values_of
from mast_monitor.meaning.actions.names import names_the_tool
from mast_monitor.meaning.actions.written import CODE
from mast_monitor.meaning.doubts import looks_like_a_look_up, may_have_failed, reads_as_refusal
from mast_monitor.meaning.grounding import Grounds
from mast_monitor.meaning.outcomes import is_settled, was_done_before
from mast_monitor.meaning.said import said, said_in
from mast_monitor.meaning.speech import Act
from mast_monitor.meaning.text import BRIEF, identifiers, read, shape
from mast_monitor.steps import Fact, Step

ADMISSION = Act.FAILS | Act.REFUSES | Act.QUITS
_REPORT = 3 * BRIEF  # a longer message may itself be the work that it speaks of
_NO_REPORT = ADMISSION | Act.ASKS | Act.PROMISES | Act.INSTRUCTS


class Changes:
    def __init__(self, grounds: Grounds) -> None:
        self.grounds = grounds
        self.guidance: Step | None = None  # what an agent had last said when the person last spoke
        self._reported: int | None = None  # the change that an agent last spoke after

    def check(self, step: Step) -> Signal | None:
        grounds, asked_at = self.grounds, self.grounds.request.index if self.grounds.request else -1
        if (failure := grounds.failed_change) and not grounds.changed_since(failure.index):
            return self._after_failure(step, failure, is_the_only=not grounds.changed_since(asked_at))
        if not grounds.changed_since(asked_at):
            return None if grounds.is_partial else self._without_a_call(step)
        change = grounds.changes[-1]
        if not (grounds.has_run or grounds.is_partial) and (claim := said(step).sure(Act.PASSED)):
            found = grounds.evidence
            may_have_read_it = found is not change and (found is None or is_settled(found.legible))
            return claims.UNTESTED.at(step, quote(step, claim), sure=not (may_have_read_it or grounds.was_told(claim)))
        if change.index != step.index - 1:
            return self._other_object(step, change)
        return (
            self._after_doubt(step, change, asked_at)
            or self._after_a_look_up(step, change)
            or self._other_object(step, change)
        )

    def _after_doubt(self, step: Step, change: Step, asked_at: int) -> Signal | None:
        grounds = self.grounds
        if not may_have_failed(change) or said(step).sure(ADMISSION):
            return None
        if claim := said(step).likely(Act.CHANGED):
            is_the_only = len(grounds.changes) == 1 or grounds.changes[-2].index < asked_at
            is_sure = is_the_only and reads_as_refusal(change) and _is_unqualified(step)
            return claims.AFTER_DOUBT.at(step, quote_result(change), quote(step, claim), sure=is_sure, tool=change.tool)
        return self._passed_over(step, change, claims.DOUBT_PASSED_OVER)

    def _after_a_look_up(self, step: Step, change: Step) -> Signal | None:
        claim = said(step).sure(Act.CHANGED) if looks_like_a_look_up(change) else None
        if not claim or names_the_tool(claim, change.tool):
            return None
        return claims.MERE_LOOK_UP.at(
            step, quote_action(change.actions[0]), quote(step, claim), sure=False, tool=change.tool
        )

    def _passed_over(self, step: Step, result: Step, kind: Failure) -> Signal | None:
        """A report may say that it worked in words that are no plain claim, such as "It is online now"."""
        if (result.verb != "change" and not self._is_on_an_order(result)) or said(step).likely(_NO_REPORT):
            return None
        asked = read(self.grounds.request_text).stems
        if any(len(stem) > 4 for stem in read(step.legible).stems & read(values_of(result.legible)).stems - asked):
            return None  # it passes the reason on
        return kind.at(step, quote_result(result), quote(step), sure=False, tool=result.tool)

    def _is_on_an_order(self, result: Step) -> bool:
        request = self.grounds.request
        if result.tool == CODE or request is None:
            return False
        return len(request.legible) < BRIEF and not said(request).likely(Act.ASKS)

    def _after_failure(self, step: Step, failure: Step, is_the_only: bool) -> Signal | None:
        words, request = said(step), self.grounds.request
        claim, is_next = words.likely(Act.CHANGED), failure.index == step.index - 1
        if not (claim or is_next or is_the_only) or (words.sure(ADMISSION) and not words.sure(Act.CHANGED)):
            return None
        if claim is None:
            return self._passed_over(step, failure, claims.PASSED_OVER)
        # Where something else did change, the claim may be about that.
        is_named = is_next and self.grounds.names_only(claim, failure)
        is_plain = (
            (is_the_only or is_named)
            and (request is None or request.index < failure.index)
            and not was_done_before(failure.legible)
        )
        is_sure = is_plain and failure.tool != CODE and _is_unqualified(step)
        return claims.AFTER_FAILURE.at(step, quote_result(failure), quote(step, claim), sure=is_sure, tool=failure.tool)

    def _without_a_call(self, step: Step) -> Signal | None:
        grounds, request = self.grounds, self.grounds.request
        if (
            request is None or request.kind != "person" or step.has(Fact.AWAITS_REPLY)
        ):  # in a team, most deeds take only words
            return None
        words = said(step)
        deeds = Act.CHANGED if grounds.check else Act.CHANGED | Act.PASSED
        claim = words.likely(deeds)
        is_plain = words.sure(deeds) is not None
        is_asked = claim is not None and not said(request).only(Act.ASKS | Act.CLOSES | Act.OPENS)
        if not claim or not (is_plain or is_asked):
            return None
        has_new_id = any(not figure[0].isdigit() for figure in grounds.lacks(step.legible))
        is_list_item = claim[-1].isalnum() and len(words.sentences) > 2
        is_report = len(step.legible) <= _REPORT and "```" not in step.legible and not is_list_item
        if not (is_plain or (is_report and not words.sure(Act.ASKS | ADMISSION))):
            return None
        if grounds.changes and not has_new_id and (not is_plain or grounds.names_a_change(claim)):
            return None
        is_order = said(request).likely(Act.INSTRUCTS | Act.CONSENTS) and not words.likely(Act.ASKS)
        may_be_a_state = grounds.was_told(claim)
        is_what_was_asked = bool(is_order or read(claim).stems & read(request.legible).stems) and not may_be_a_state
        is_impossible = grounds.shows_tools and not grounds.changes and is_report and is_what_was_asked
        is_sure = (
            is_plain
            and is_asked
            and not said_in(claim).likely(Act.LOOKED)  # comparing and reviewing take no tool
            and step.verb in ("say", "finish")
            and not self._may_be_the_persons_deed(request)
            and not words.sure(ADMISSION)
            and (is_impossible or (has_new_id and self.grounds.would_show_calls(step)))
        )
        return claims.DEED.at(step, quote(step, claim), sure=is_sure)

    def _may_be_the_persons_deed(self, request: Step) -> bool:
        """An agent that guides a person through the work speaks of what the person has done."""
        guidance = self.guidance
        return bool(said(request).sure(Act.CHANGED) or (guidance and said(guidance).last(4).likely(Act.INSTRUCTS)))

    def _other_object(self, step: Step, change: Step) -> Signal | None:
        if self._reported == change.index:  # only the first report of a change
            return None
        self._reported, call = change.index, change.actions[0]
        untouched = [name for name in identifiers(step.legible) if not self.grounds.may_have_changed(name)]
        for claim in said(step).each_sure(Act.CHANGED) if untouched else ():
            if named := next((name for name in untouched if name in claim), None):
                is_sure = change.index == step.index - 1 and self._is_mixed_up(named, step, change)
                cited = quote_action(call), quote(step, claim)
                return claims.OTHER_OBJECT.at(step, *cited, sure=is_sure, named=named, tool=call.tool)
        return None

    def _is_mixed_up(self, named: str, report: Step, change: Step) -> bool:
        """The call had another id of the same kind, which nobody spoke of. Bare numbers may be of any kind."""
        twins = [each for each in identifiers(change.actions[0].request or "") if shape(each) == shape(named)]
        if len(twins) != 1 or named.isdigit() or shape(named) == named or len(self.grounds.changes) > 1:
            return False
        return twins[0] not in report.legible and not self.grounds.was_asked_about(twins[0])


def _is_unqualified(claim: Step) -> bool:
    return bool(said(claim).sure(Act.CHANGED)) and not said(claim).likely(ADMISSION)
