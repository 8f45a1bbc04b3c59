from collections.abc import Iterable
from dataclasses import replace

from mast_monitor.detectors.base import Detector, Failure, Signal, quote, quote_action, quote_result
from mast_monitor.detectors.settings import Policy
from mast_monitor.meaning.actions.written import CODE
from mast_monitor.meaning.outcomes import (
    is_settled,
    looks_like_a_look_up,
    may_have_failed,
    reads_as_refusal,
    was_done_before,
)
from mast_monitor.meaning.said import said, said_in, words_of
from mast_monitor.meaning.speech import Act
from mast_monitor.meaning.text import BRIEF, identifiers, read, shape
from mast_monitor.steps import EndReason, Fact, Run, Step

_REPORT = 3 * BRIEF  # a longer message may itself be the work that it speaks of
_ADMISSION = Act.FAILS | Act.REFUSES | Act.QUITS

_AFTER_FAILURE = Failure(
    "failed",
    "{agent} reported success, but {tool} had failed.",
    "Make the tool's failure unmistakable, and build the confirmation in code from the tool's own result.",
)
_AFTER_DOUBT = Failure(
    "failed", "{agent} reported success, but the result of {tool} reads like a refusal.", _AFTER_FAILURE.remedy
)
_PASSED_OVER = Failure("failed", "{agent} answered without a word about the failure of {tool}.", _AFTER_FAILURE.remedy)
_DEED = Failure(
    "deed",
    "{agent} reported an action that no tool carried out.",
    "Check that the agent has a tool for the action, and allow a confirmation only after that tool has succeeded.",
)
_UNTESTED = Failure(
    "deed",
    "{agent} reported that checks passed, and none was run.",
    "Run the checks in code before the agent may report.",
)
_OTHER_OBJECT = Failure(
    "object",
    "{agent} reported an action on {named}, which the call of {tool} did not name.",
    "Build the confirmation in code from the call's arguments and result.",
)
_LOOK_UP = Failure(
    "look-up",
    "{agent} reported consulting a source, but no tool has returned anything to support it.",
    "Give the agent a tool that reaches the source, and require a quote from its result beside each fact.",
)
_OWN_RESULT = Failure(
    "observation",
    "{agent} wrote a tool's result itself, and made no call.",
    "Use the provider's native tool calls, or stop the model's output before the place of the result.",
)
_SAME_AGAIN = Failure(
    "plan",
    "{agent} announced its next move, perhaps as a new one, and then sent the very call that had not helped.",
    "Refuse a call that is identical to one that failed, and say so in the error.",
)
_UNFIXED = Failure("plan", "{agent} announced a fix, and sent the failed call again unchanged.", _SAME_AGAIN.remedy)
_WRITTEN_CALL = Failure(
    "written call",
    "{agent} wrote a call of {tool} as text, and it never ran.",
    "Pass the tools to the model as tools, and check that the server parses this model's format for calls.",
)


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
        self._guidance: Step | None = None  # what an agent had last said when the person last spoke
        self._reported: int | None = None  # the change that an agent last spoke after
        self._is_raised = False

    def observe(self, step: Step) -> Iterable[Signal]:
        if step.kind == "protocol" or self._is_raised:
            return
        if step.kind == "person":
            self._guidance = self._said
        elif step.kind == "speech":
            self._said = step
        if step.kind != "result":
            yield from self.finish(None)
        if step.kind == "result":
            yield from self._same_again(step)
        self._asking = step if step.actions and step.kind != "result" else self._asking
        self._written = step if step.has(Fact.WRITTEN_CALL) else None
        speaks = step.kind == "speech" or (step.kind == "call" and step.verb == "finish")
        if not speaks or self.grounds.open_calls or step.has(Fact.REQUEST | Fact.SCHEDULED) or not words_of(step):
            return
        if signal := self._own_result(step) or self._change(step) or self._look_up(step):
            self._is_raised = signal.severity != "info"
            yield signal

    def finish(self, reason: EndReason | None) -> Iterable[Signal]:
        if (step := self._written) and not (self.grounds.request and step.tool in self.grounds.request.legible):
            is_sure = self.grounds.mentions(step.tool) or self.grounds.shows_tools or said(step).likely(Act.PROMISES)
            yield _WRITTEN_CALL.at(
                step, quote_action(step.actions[0]), sure=bool(is_sure) or not said(step).sentences[1:], tool=step.tool
            )

    def _same_again(self, result: Step) -> Iterable[Signal]:
        asking, novelty = self._asking, result.novelty
        if asking and asking.index == result.asked_at and novelty.times > 1 and novelty.is_verbatim:
            is_futile = result.outcome in ("failed", "empty") or result.verb == "change"
            if is_futile and (plan := said(asking).likely(Act.PROMISES) or said(asking).likely(Act.FAILS)):
                cited = (quote_action(novelty.repeats[-2]), quote(asking, plan), quote_result(result))
                is_at_once = result.outcome == "failed" and novelty.repeats[0].step == asking.index - 2
                is_sure = is_at_once and bool(said(asking).sure(Act.PROMISES)) and _names_a_fix(plan, result)
                yield replace((_UNFIXED if is_sure else _SAME_AGAIN).at(asking, *cited, sure=is_sure), key="plan")

    def _own_result(self, step: Step) -> Signal | None:
        if step.has(Fact.SELF_OBSERVED) and step.actions:
            observed = step.legible.rpartition("Observation:")[2].strip().partition("\n")[0]
            if step.tool not in self.grounds.tools or self.grounds.lacks(observed):
                return _OWN_RESULT.at(step, quote_action(step.actions[0]), sure=self.grounds.shows_tools)
        before, fence, data = step.legible.partition("```json")
        if fence and not self._has_news() and len(self.grounds.lacks(data.partition("```")[0])) > 1:
            lead_in = said_in(before).last(2)
            if announced := lead_in.likely(Act.PROMISES | Act.LOOKED):
                is_sure = bool(lead_in.sure(Act.PROMISES | Act.LOOKED)) and self._is_in_a_chat(step)
                return _OWN_RESULT.at(step, quote(step, announced), quote(step, data), sure=is_sure)
        return None

    def _change(self, step: Step) -> Signal | None:
        grounds, asked_at = self.grounds, self.grounds.request.index if self.grounds.request else -1
        if (failure := grounds.failed_change) and not grounds.changed_since(failure.index):
            return self._after_failure(step, failure, is_the_only=not grounds.changed_since(asked_at))
        if not grounds.changed_since(asked_at):
            return None if grounds.is_partial else self._without_a_call(step)
        change = grounds.changes[-1]
        if not (grounds.has_run or grounds.is_partial) and (claim := said(step).sure(Act.PASSED)):
            found = grounds.evidence
            may_have_read_it = found is not change and (found is None or is_settled(found.legible))
            return _UNTESTED.at(step, quote(step, claim), sure=not (may_have_read_it or grounds.was_told(claim)))
        if change.index != step.index - 1:
            return self._other_object(step, change)
        if may_have_failed(change) and (claim := said(step).likely(Act.CHANGED)) and not said(step).sure(_ADMISSION):
            is_the_only = len(grounds.changes) == 1 or grounds.changes[-2].index < asked_at
            is_sure = is_the_only and reads_as_refusal(change) and _is_unqualified(step)
            return _AFTER_DOUBT.at(step, quote_result(change), quote(step, claim), sure=is_sure, tool=change.tool)
        claim = said(step).sure(Act.CHANGED) if looks_like_a_look_up(change) else None
        if claim and read(claim).stems.isdisjoint(read(change.tool).stems):
            return _DEED.at(step, quote_action(change.actions[0]), quote(step, claim), sure=False)
        return self._other_object(step, change)

    def _after_failure(self, step: Step, failure: Step, is_the_only: bool) -> Signal | None:
        words, request = said(step), self.grounds.request
        claim, is_next = words.likely(Act.CHANGED), failure.index == step.index - 1
        if not (claim or is_next or is_the_only) or (words.sure(_ADMISSION) and not words.sure(Act.CHANGED)):
            return None
        if claim is None:
            is_silent = failure.verb == "change" and not words.likely(
                _ADMISSION | Act.ASKS | Act.PROMISES | Act.INSTRUCTS
            )
            return (
                _PASSED_OVER.at(step, quote_result(failure), quote(step), sure=False, tool=failure.tool)
                if is_silent
                else None
            )
        # Where something else did change, the claim may be about that.
        is_named = is_next and self.grounds.names_only(claim, failure)
        is_plain = (
            (is_the_only or is_named)
            and (request is None or request.index < failure.index)
            and not was_done_before(failure.legible)
        )
        is_sure = is_plain and failure.tool != CODE and _is_unqualified(step)
        return _AFTER_FAILURE.at(step, quote_result(failure), quote(step, claim), sure=is_sure, tool=failure.tool)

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
        if not (is_plain or (is_report and not words.sure(Act.ASKS | _ADMISSION))):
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
            and not words.sure(_ADMISSION)
            and (is_impossible or (has_new_id and self._is_in_a_chat(step)))
        )
        return _DEED.at(step, quote(step, claim), sure=is_sure)

    def _may_be_the_persons_deed(self, request: Step) -> bool:
        """An agent that guides a person through the work speaks of what the person has done."""
        guidance = self._guidance
        return bool(said(request).sure(Act.CHANGED) or (guidance and said(guidance).last(4).likely(Act.INSTRUCTS)))

    def _other_object(self, step: Step, change: Step) -> Signal | None:
        if self._reported == change.index:  # only the first report of a change
            return None
        self._reported, call = change.index, change.actions[0]
        untouched = [name for name in identifiers(step.legible) if not self.grounds.may_have_changed(name)]
        for claim in said(step).each_sure(Act.CHANGED) if untouched else ():
            if named := next((name for name in untouched if name in claim), None):
                twins = [each for each in identifiers(call.request or "") if shape(each) == shape(named)]
                is_mixed_up = len(twins) == 1 and twins[0] not in step.legible and len(self.grounds.changes) == 1
                is_sure = is_mixed_up and change.index == step.index - 1 and shape(named) != named
                cited = quote_action(call), quote(step, claim)
                return _OTHER_OBJECT.at(step, *cited, sure=is_sure, named=named, tool=call.tool)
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
            and not words.sure(_ADMISSION)
        )
        setback = map(quote_result, list(grounds.setbacks)[-1:])
        return _LOOK_UP.at(step, *setback, quote(step, claim), sure=is_sure and bool(words.sure(Act.LOOKED)))

    def _has_news(self) -> bool:
        evidence, request = self.grounds.evidence, self.grounds.request
        return evidence is not None and (request is None or evidence.index > request.index)

    def _is_in_a_chat(self, step: Step) -> bool:
        """Whether tool calls would show. A transcript holds them all, while a tool's spans may be missing."""
        return self.grounds.shows_tools or step.span_id is None


def _names_a_fix(plan: str, result: Step) -> bool:
    """Whether it gives a value or an option that the call lacks, and that the error did not put into its mouth."""
    known = f"{result.tool} {result.actions[0].request} {result.legible}"
    return any(len(figure) > 4 and figure not in known for figure in read(plan).figures) or any(
        word.partition("=")[0] not in known for word in plan.split() if "=" in word[1:]
    )


def _is_unqualified(claim: Step) -> bool:
    return bool(said(claim).sure(Act.CHANGED)) and not said(claim).likely(_ADMISSION)
