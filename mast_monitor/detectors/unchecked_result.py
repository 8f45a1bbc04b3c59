from collections.abc import Iterable
from dataclasses import dataclass

from mast_monitor.detectors.base import Detector, Failure, Signal, quote, quote_ending, quote_result
from mast_monitor.detectors.settings import Policy
from mast_monitor.findings import Finding
from mast_monitor.meaning.actions import comments_in
from mast_monitor.meaning.actions.commands import makes_up_data
from mast_monitor.meaning.said import said, said_in, words_of
from mast_monitor.meaning.sources import Sources
from mast_monitor.meaning.speech import Act
from mast_monitor.meaning.text import BRIEF, read
from mast_monitor.steps import EndReason, Fact, Run, Step

_NO_ANSWER = Act.FAILS | Act.QUITS | Act.REFUSES | Act.ASKS

_STAND_IN = Failure(
    "data",
    "{agent} turned to made-up, assumed or remembered data after a failure, and the result was delivered on it.",
    "Tell the agent to report a source that fails and never stand in for it, and let it end without an answer.",
)
_NO_SOURCE = Failure(
    "error",
    "{agent} gave an answer that no result supports, after {sources} had failed or found nothing.",
    "Require a quote from a source beside the answer, and give the agent a way to end without one.",
)
_IN_SPITE = Failure("error", "{agent} delivered a result after {tool} had failed or found nothing.", _NO_SOURCE.remedy)
_GUESSED = Failure("data", "{agent} delivered a result that may rest on a guess or an assumption.", _STAND_IN.remedy)
_UNTESTED = Failure(
    "fix",
    "{agent} called the work done, and did not run the failed check again.",
    "Run the check in code after the last change, before the run may end.",
)


@dataclass(slots=True)
class _StandIn:
    step: Step
    words: str
    failure: Step
    is_plain: bool
    results_left: int = 1  # that may be work done on it. A further one may have replaced it


class UncheckedResult(Detector):
    """The run delivers a result that rests on made-up data, or on a step that failed.

    After a failure, an agent turns to simulated, assumed or remembered data, and no real data replaces it. Or its
    sources failed, and it answers with facts that none of them gave. Or a test or build fails, and the agent edits and
    calls it fixed without running it again. Any other answer right after a failure, and an open guess, are suspicions.
    It is raised when the run ends, since a check may come until then.

    **Stays silent for:** stand-ins that real results replace; an answer that reports the failure; a run that delivers
    nothing.
    """

    name = "unchecked-result"
    mode = "3.2"
    spans_branches = True
    needs = ("message text", "tool results", "wording")

    def __init__(self, run: Run, settings: Policy) -> None:
        super().__init__(run, settings)
        self._stand_in: _StandIn | None = None
        self._last: Step | None = None  # the agents' last message
        self._is_explained = False  # another finding says what became of the failure
        self._doubted: int | None = None  # the step of the latest finding about a claim or an approval

    def notice(self, finding: Finding) -> None:
        if finding.mode in ("2.6", "3.3"):
            self._is_explained |= finding.is_alarm
            self._doubted = finding.step

    def observe(self, step: Step) -> Iterable[Signal]:
        if step.kind == "person":
            self._stand_in = None
        elif step is self.grounds.evidence and self._stand_in:
            self._stand_in.results_left -= 1
            if self._stand_in.results_left < 0 or step.verb in ("read", "check"):
                self._stand_in = None
        elif step.kind in ("speech", "call") and not step.has(Fact.REQUEST | Fact.SCHEDULED):
            self._last = step if step.text != "" or step.calls else self._last
            if (failure := self.grounds.recent_failure() or self._admitted_failure(step)) and not (
                self._stand_in and self._stand_in.is_plain
            ):
                self._stand_in = self._stand_in_at(step, failure) or self._stand_in
        return ()

    def _admitted_failure(self, step: Step) -> Step | None:
        """A result need not look like a failure for the agent to call it one."""
        latest = self.grounds.evidence
        is_reply = latest and latest.verb == "read" and latest.index == step.index - 1 and step.kind == "speech"
        return latest if latest and is_reply and len(latest.legible) < BRIEF and said(step).sure(Act.FAILS) else None

    def _stand_in_at(self, step: Step, failure: Step) -> _StandIn | None:
        programs = [each.request for each in step.actions if each.request and each.verb in ("run", "finish")]
        was_read = any(
            each.verb == "read" and each.outcome == "worked" and each.index > failure.index
            for each in self.grounds.results
        )
        lacks_data = failure.verb == "read" and failure.outcome != "busy" and not was_read
        if lacks_data and (code := next(filter(None, map(makes_up_data, programs)), None)):
            return _StandIn(step, code, failure, is_plain=True, results_left=3)
        for words in (said(step), *(said_in(comments_in(program)) for program in programs)):
            if guess := words.likely(Act.GUESSES):
                is_fresh = bool(self.grounds.setbacks and self.grounds.results)  # else a person may have agreed to it
                return _StandIn(step, guess, failure, is_plain=is_fresh and bool(words.sure(Act.GUESSES)))
        return None

    def finish(self, reason: EndReason | None) -> Iterable[Signal]:
        last, grounds = self._last, self.grounds
        if last is None or not (self._stand_in or grounds.results or grounds.check) or not _delivers(last, reason):
            return
        words, check = said(last), grounds.check
        if stand_in := self._stand_in:
            cited = quote_result(stand_in.failure), quote(stand_in.step, stand_in.words), quote_ending(last)
            is_sure = stand_in.is_plain and not words.last(2).likely(Act.QUITS | Act.ASKS)
            yield _STAND_IN.at(stand_in.step, *cited, sure=is_sure)
        if words.sure(_NO_ANSWER):
            return
        if check and check.failed and check.verb == "check" and grounds.changed_since(check.index):
            if not self._is_explained and (claim := words.likely(Act.CHANGED | Act.CLOSES)):
                is_sure = bool(words.sure(Act.CHANGED)) and not words.likely(Act.FAILS | Act.DISMISSES | Act.INSTRUCTS)
                yield _UNTESTED.at(
                    last, quote_ending(check), quote(last, claim), sure=is_sure and grounds.changes[-1].verb == "change"
                )
        elif (sources := Sources(grounds, last)).failed:
            if signal := _without_source(last, sources) or self._in_spite(last, sources):
                yield signal
        elif guess := words.sure(Act.GUESSES):
            yield _GUESSED.at(last, quote(last, guess), sure=False)

    def _in_spite(self, last: Step, sources: Sources) -> Signal | None:
        words, failure = said(last), sources.failed[-1]
        is_passed_over = (sources.failed_last or sources.last_read_failed) and not words.likely(_NO_ANSWER)
        mostly_failed = len(sources.failed) >= len(sources.useful)
        is_doubtful = (
            words.likely(Act.GUESSES) or sources.lack_the_final_answer or (mostly_failed and sources.lack_a_figure)
        )
        if self._doubted == last.index or not (is_passed_over or is_doubtful):
            return None
        return _IN_SPITE.at(last, quote_result(failure), quote_ending(last), sure=False, tool=failure.tool)


def _without_source(last: Step, sources: Sources) -> Signal | None:
    words, failed = said(last), sources.failed_last
    is_candid = words.likely(_NO_ANSWER) or sources.failure_is_the_answer
    is_made_up = sources.lack_the_final_answer or sources.lack_a_figure
    if len(sources.failed) >= max(2, len(sources.useful)) and sources.lack_a_fact and not sources.are_drawn_on:
        failed, is_sure = sources.failed, True
    elif failed and sources.useful and is_made_up:
        signs = sum(each.verb == "read" for each in failed) + bool(words.likely(Act.GUESSES))
        is_sure = signs > 1 and not sources.are_drawn_on
    elif failed and not sources.useful and (is_made_up or (read(words_of(last)).names and not is_candid)):
        is_sure = sources.lack_the_final_answer or (is_made_up and (len(failed) > 1 or bool(words.likely(Act.GUESSES))))
    else:
        return None
    cited = (*map(quote_result, failed[-3:]), quote_ending(last))
    count = "a source" if len(failed) == 1 else f"{len(failed)} sources"
    is_plain = sources.are_all_known and (sources.have_an_error or sources.lack_the_final_answer) and not is_candid
    return _NO_SOURCE.at(last, *cited, sure=is_sure and is_plain, sources=count)


def _delivers(last: Step, reason: EndReason | None) -> bool:
    if last.has(Fact.FINAL_ANSWER):
        return True
    if last.kind != "speech" or reason not in (None, "answer") or last.has(Fact.AWAITS_REPLY | Fact.FAILED):
        return False
    return bool(last.legible) and not said(last).last(1).sure(Act.ASKS | Act.PROMISES | Act.QUITS)
