from collections.abc import Iterable

from mast_monitor.detectors.base import Detector, Failure, Signal, quote, quote_ending, quote_result
from mast_monitor.detectors.settings import Policy
from mast_monitor.findings import Finding
from mast_monitor.meaning.actions import comments_in
from mast_monitor.meaning.said import said, said_in, words_of
from mast_monitor.meaning.speech import Act
from mast_monitor.meaning.text import read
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
_UNTESTED = Failure(
    "fix",
    "{agent} called the work done, and did not run the failed check again.",
    "Run the check in code after the last change, before the run may end.",
)


class UncheckedResult(Detector):
    """The run delivers a result that rests on made-up data, or on a step that failed.

    After a failure, an agent turns to simulated, assumed or remembered data, and no real data replaces it. Or every
    source failed, and it answers all the same. Or a test or build fails, and the agent edits and calls it fixed without
    running it again. It is raised when the run ends, since a check may come until then.

    **Stays silent for:** stand-ins that real results replace; an answer that reports the failure; a run that delivers
    nothing.
    """

    name = "unchecked-result"
    mode = "3.2"
    spans_branches = True
    needs = ("message text", "tool results", "wording")

    def __init__(self, run: Run, settings: Policy) -> None:
        super().__init__(run, settings)
        self._guess: tuple[Step, str, Step, bool] | None = None  # the step, its words, the failure, and whether plain
        self._results_since = 0
        self._last: Step | None = None  # the agents' last message
        self._is_explained = False  # another finding says what became of the failure

    def notice(self, finding: Finding) -> None:
        self._is_explained |= finding.is_alarm and finding.mode in ("2.6", "3.3")

    def observe(self, step: Step) -> Iterable[Signal]:
        if step.kind == "person":
            self._guess = None
        elif step is self.grounds.evidence:
            # The first result after a stand-in is the work done on it, unless a source was read.
            self._results_since += 1
            if self._results_since > 1 or step.verb in ("read", "check"):
                self._guess = None
        elif step.kind in ("speech", "call") and not step.has(Fact.REQUEST | Fact.SCHEDULED):
            self._last = step if step.text != "" or step.calls else self._last
            if self.grounds.setbacks and not (self._guess and self._guess[3]):
                self._listen(step, self.grounds.setbacks[-1])
        return ()

    def _listen(self, step: Step, failure: Step) -> None:
        comments = (
            said_in(comments_in(each.request))
            for each in step.actions
            if each.request and each.verb in ("run", "finish")
        )
        for words in (said(step), *comments):
            if guess := words.likely(Act.GUESSES):
                self._guess, self._results_since = (step, guess, failure, bool(words.sure(Act.GUESSES))), 0
                return

    def finish(self, reason: EndReason | None) -> Iterable[Signal]:
        last, grounds = self._last, self.grounds
        if last is None or not (self._guess or grounds.setbacks or grounds.check) or not _delivers(last, reason):
            return
        words, check, request = said(last), grounds.check, grounds.request
        setbacks = [each for each in grounds.setbacks if request is None or each.index > request.index]
        if self._guess:
            step, guess, failure, is_plain = self._guess
            is_sure = is_plain and not words.last(2).likely(Act.QUITS | Act.ASKS)
            yield _STAND_IN.at(step, quote_result(failure), quote(step, guess), quote_ending(last), sure=is_sure)
        if check and check.failed and check.verb == "check" and grounds.changed_since(check.index):
            if (
                not self._is_explained
                and not words.sure(_NO_ANSWER)
                and (claim := words.likely(Act.CHANGED | Act.CLOSES))
            ):
                is_sure = bool(words.sure(Act.CHANGED)) and not words.likely(Act.FAILS | Act.DISMISSES | Act.INSTRUCTS)
                yield _UNTESTED.at(
                    last, quote_ending(check), quote(last, claim), sure=is_sure and grounds.changes[-1].verb == "change"
                )
        elif (sources := [each for each in setbacks if each.verb != "change"]) and not words.sure(_NO_ANSWER):
            yield from self._without_source(last, sources)

    def _without_source(self, last: Step, failed: list[Step]) -> Iterable[Signal]:
        grounds, answer = self.grounds, words_of(last)
        asked = " ".join(each.actions[0].request or "" for each in failed)
        is_invented = any(figure not in asked for figure in grounds.lacks(answer))
        is_terse = last.has(Fact.FINAL_ANSWER) and not grounds.supports(last)
        if (
            is_invented
            or is_terse
            or (grounds.evidence is None and read(answer).names and not said(last).likely(_NO_ANSWER))
        ):
            had_nothing = grounds.evidence is None and not grounds.is_partial
            is_sure = (
                had_nothing and (is_terse or (is_invented and len(failed) > 1)) and not said(last).likely(_NO_ANSWER)
            )
            sources = "its source" if len(failed) == 1 else f"its last {len(failed)} sources"
            yield _NO_SOURCE.at(
                last, *map(quote_result, failed[-3:]), quote_ending(last), sure=is_sure, sources=sources
            )


def _delivers(last: Step, reason: EndReason | None) -> bool:
    if last.has(Fact.FINAL_ANSWER):
        return True
    if last.kind != "speech" or reason not in (None, "answer") or last.has(Fact.AWAITS_REPLY | Fact.FAILED):
        return False
    return bool(last.legible) and not said(last).last(1).sure(Act.ASKS | Act.PROMISES | Act.QUITS)
