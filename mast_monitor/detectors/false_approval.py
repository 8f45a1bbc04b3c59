from collections.abc import Iterable
from dataclasses import replace

from mast_monitor.detectors.base import Detector, Failure, Signal, quote, quote_action, quote_ending, quote_result
from mast_monitor.detectors.settings import Policy
from mast_monitor.findings import Finding
from mast_monitor.meaning.actions.commands import also_checks, names_a_skip, names_a_test_file, skips_a_test
from mast_monitor.meaning.outcomes import is_outage, reports_passing_tests
from mast_monitor.meaning.said import said
from mast_monitor.meaning.speech import Act
from mast_monitor.meaning.text import BRIEF, read
from mast_monitor.steps import EndReason, Fact, Run, Step

_VERDICT = Act.APPROVES | Act.PASSED
_RECENT = 3  # steps
_CHECKS = 32
_STOP_WORD = 20  # characters

_OVER_A_FAILURE = Failure(
    "check",
    "{agent} approved the work although the last check had failed.",
    "Let the check's exit code decide in code, and block an approval until it has passed.",
)
_OVER_AN_ERROR = Failure("error", "{agent} approved the work right after {tool} had failed.", _OVER_A_FAILURE.remedy)
_ON_A_CLAIM = Failure(
    "claim",
    "{agent} approved a result that no tool had produced.",
    "Give the reviewer the tools' own results, and have it quote the one that it relies on.",
)
_UNSOURCED = Failure(
    "source",
    "{agent} confirmed facts that nobody had looked up.",
    "Give the reviewer a tool that reaches the source, and have it quote what it found.",
)
_OTHER_FIGURE = Failure(
    "figure",
    "{agent} confirmed the figure {figure}, which no result gave.",
    "Copy figures into the report in code, from the tool's output.",
)
_WAVED_AWAY = Failure(
    "dismissed",
    "{agent} waved a failing check away.",
    "Run the check before the change too, so that an old failure can be told from a new one.",
)
_UNTESTED = Failure(
    "untested",
    "{agent} confirmed the result, and no test or other check had passed.",
    "Give the reviewer a check that runs in code, and have it quote the outcome.",
)
_SKIPPED = Failure(
    "skipped",
    "{agent} switched a test off after it had failed.",
    "Make the tests read-only for the agent, or have a person review each change to them.",
)
_EDITED = Failure("edited", "{agent} changed a test file while a test was failing.", _SKIPPED.remedy)


class FalseApproval(Detector):
    """An agent approves or confirms a result against the run's own evidence.

    The latest tests, build or program failed. Or the approval rests on a claim that `unbacked-claim` found empty, or on
    facts that nobody looked up. Or a failing test is switched off without a word, or called unrelated though it passed
    before the change. These are suspicions: any other failing test that is edited or waved away, a confirmed figure
    that no result gave, and a last confirmation in a run where no check has passed.

    **Stays silent for:** approval after a check that passed; a verdict that names the failure; questions, plans and
    conditions; checking by reasoning alone.
    """

    name = "false-approval"
    mode = "3.3"
    spans_branches = True
    needs = ("message text", "tool results", "wording")

    def __init__(self, run: Run, settings: Policy) -> None:
        super().__init__(run, settings)
        self._empty_claim: Finding | None = None
        self._skipped: Signal | None = None
        self._last_words: Step | None = None
        self._has_finding = False
        self._passed: dict[str, Step] = {}  # the last pass of each check

    def notice(self, finding: Finding) -> None:
        if finding.mode == "2.6" and finding.is_alarm:
            self._empty_claim = finding
        self._has_finding |= finding.mode == self.mode

    def observe(self, step: Step) -> Iterable[Signal]:
        if step.kind == "result" and not step.failed and len(self._passed) < _CHECKS and _may_be_a_pass(step):
            self._passed[_name_of(step)] = step
        if step.kind not in ("speech", "call") or step.has(Fact.REQUEST):
            return
        if step.kind == "speech" and len(step.legible) > _STOP_WORD:
            self._last_words = step
        check, request = self.grounds.check, self.grounds.request
        is_current = check is not None and (request is None or request.index < check.index)
        if check and check.failed and is_current:
            yield from self._after_failure(step, check)
        elif step.verb in ("say", "finish") or step.has(Fact.FINAL_ANSWER):
            yield from (
                self._after_a_skip(step) if self._skipped else self._on_verdict(step, check if is_current else None)
            )

    def _after_failure(self, step: Step, check: Step) -> Iterable[Signal]:
        for action in step.actions if check.verb == "check" else ():
            if action.verb == "change" and skips_a_test(action.request or ""):
                self._skipped = _SKIPPED.at(step, quote_ending(check), quote_action(action), sure=False)
                yield self._skipped
            elif action.verb == "change" and names_a_test_file(action.request or ""):
                yield replace(_EDITED.at(step, quote_ending(check), quote_action(action), sure=False), key="edited")
        words, is_closing = said(step), step.verb in ("say", "finish") or step.has(Fact.FINAL_ANSWER)
        if excuse := words.sure(Act.DISMISSES):
            is_sure = self._is_a_regression(check) and is_closing and not words.likely(Act.ASKS)
            yield _WAVED_AWAY.at(step, quote_ending(check), quote(step, excuse), sure=is_sure)
        elif is_closing and not words.sure(Act.FAILS | Act.OBJECTS) and (verdict := words.likely(_VERDICT)):
            is_plain = words.sure(
                Act.PASSED if check.verb == "check" and self.grounds.changed_since(check.index) else _VERDICT
            )
            is_overtaken = (
                (found := self.grounds.evidence) and found.index > check.index and self.grounds.was_told(verdict)
            )
            is_qualified = (
                is_overtaken
                or len(read(verdict).figures) > 1  # it counts those that failed too
                or words.likely(Act.FAILS | Act.OBJECTS | Act.DISMISSES)
                or words.last(1).likely(Act.PROMISES | Act.INSTRUCTS)
            )
            yield _OVER_A_FAILURE.at(
                step, quote_ending(check), quote(step, verdict), sure=bool(is_plain) and not is_qualified
            )

    def _is_a_regression(self, check: Step) -> bool:
        before = self._passed.get(_name_of(check))
        if before is None or not reports_passing_tests(before.legible) or is_outage(check.legible[-BRIEF:]):
            return False
        return any(each.verb == "change" and each.index > before.index for each in self.grounds.changes)

    def _after_a_skip(self, step: Step) -> Iterable[Signal]:
        skipped, self._skipped, words = self._skipped, None, said(step)
        check, request = self.grounds.check, self.grounds.request
        is_open = words.likely(Act.FAILS | Act.DISMISSES | Act.ASKS) or any(
            names_a_skip(each.legible) for each in (step, request) if each
        )
        if skipped and check and names_a_skip(check.legible) and not is_open and (verdict := words.likely(_VERDICT)):
            yield replace(skipped, severity="warning", evidence=[*skipped.evidence, quote(step, verdict)])

    def _on_verdict(self, step: Step, check: Step | None) -> Iterable[Signal]:
        claim, evidence = self._empty_claim, self.grounds.evidence
        latest = self.grounds.results[-1] if self.grounds.results else None
        if latest and latest.failed and latest.index == step.index - 1 and not said(step).likely(Act.FAILS):
            if verdict := said(step).likely(_VERDICT):
                yield _OVER_AN_ERROR.at(step, quote_result(latest), quote(step, verdict), sure=False, tool=latest.tool)
        elif claim and claim.step < step.index and not (evidence and evidence.index > claim.step):
            if (verdict := said(step).likely(Act.APPROVES)) and not said(step).last(1).sure(Act.INSTRUCTS | Act.ASKS):
                yield _ON_A_CLAIM.at(
                    step, claim.evidence[-1], quote(step, verdict), sure=bool(said(step).sure(Act.APPROVES))
                )
        elif evidence is None and step.has(Fact.ALL_TOOL_USE_SHOWN) and step.has(Fact.FINAL_ANSWER):
            if verdict := said(step).likely(Act.LOOKED) and said(step).likely(Act.APPROVES | Act.LOOKED):
                yield _UNSOURCED.at(step, quote(step, verdict), sure=False)
        elif (result := check or evidence) and step.index - result.index <= _RECENT:
            verdict = said(step).likely(_VERDICT) if self.grounds.lacks(step.legible) else None
            if verdict and (figures := self.grounds.lacks(step.legible if len(step.legible) < BRIEF else verdict)):
                yield _OTHER_FIGURE.at(step, quote_ending(result), quote(step, verdict), sure=False, figure=figures[0])

    def finish(self, reason: EndReason | None) -> Iterable[Signal]:
        if self._has_finding or self._passed or self.grounds.is_partial or not self.grounds.shows_tools:
            return
        if (step := self._last_words) and (verdict := said(step).sure(_VERDICT)):
            yield _UNTESTED.at(step, quote(step, verdict), sure=False)


def _may_be_a_pass(result: Step) -> bool:
    return (
        result.verb == "check" or reports_passing_tests(result.legible) or also_checks(result.actions[0].request or "")
    )


def _name_of(check: Step) -> str:
    """Without what its output is piped through."""
    return f"{check.tool} {check.actions[0].request}".partition("|")[0].strip()
