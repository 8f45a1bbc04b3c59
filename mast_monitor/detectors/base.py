"""The detector interface."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from mast_monitor.detectors.settings import Policy
from mast_monitor.findings import SEVERITIES, Evidence, Finding, Severity
from mast_monitor.meaning.grounding import Grounds
from mast_monitor.meaning.outcomes import cause, unwrapped
from mast_monitor.steps import Action, EndReason, Run, Step

QUOTE_LENGTH = 240

# "wording" is what fingerprints hide.
Content = Literal["message text", "tool arguments", "tool results", "wording", "earlier turns"]


@dataclass(frozen=True, slots=True)
class Signal:
    """A failure that a detector has seen. A later signal with the same `key` grows the same finding."""

    # The finding's id is made from this, so it must hold when late spans renumber steps or rename agents.
    key: str
    agent: str
    step: int
    summary: str
    evidence: Sequence[Evidence]
    severity: Severity = "warning"
    repeats: Sequence[int] = ()
    # What like failures in other runs have in common, such as a tool's name. Never a run's content.
    pattern: str = ""
    remedy: str = ""  # if this kind of failure has better advice than the detector's own

    def __post_init__(self) -> None:
        if self.severity not in SEVERITIES:
            raise ValueError(f"A signal's severity is one of {', '.join(SEVERITIES)}, not {self.severity!r}.")


@dataclass(frozen=True, slots=True)
class Failure:
    """One kind of failure that a detector knows. `{agent}` and other names in the summary are filled in."""

    pattern: str
    summary: str
    remedy: str = ""

    def at(self, step: Step | Action, *evidence: Evidence, sure: bool = True, **details: object) -> Signal:
        """An alarm if it is sure, else a suspicion. It names the agent of the step that it cites."""
        index = step.index if isinstance(step, Step) else step.step
        summary = self.summary.format(agent=step.agent, **details)
        return Signal(
            "", step.agent, index, summary, evidence, "warning" if sure else "info", (), self.pattern, self.remedy
        )

    def loop(
        self, repeats: Sequence[Action], *evidence: Evidence, severity: Severity, key: str = "", **details: object
    ) -> Signal:
        """Its signature is that of what repeats: the `key`, or else the agent."""
        first, steps = repeats[0], sorted({action.step for action in repeats})
        summary = self.summary.format(agent=first.agent, **details)
        cited = [*map(quote_action, repeats), *evidence]
        pattern = key or f"{self.pattern} {first.agent}"
        return Signal(key, first.agent, first.step, summary, cited, severity, steps, pattern, self.remedy)


class Detector:
    """Watches one run. Its work and its state for each step are bounded, however long the run.

    A subclass's docstring is its entry in the detector reference.
    """

    name: ClassVar[str]
    mode: ClassVar[str]
    remedy: ClassVar[str] = ""  # if there is better advice than the mode's own
    spans_branches: ClassVar[bool] = False  # else each independent line of work gets a detector of its own
    reads_session: ClassVar[bool] = False  # it first observes the last steps of earlier turns, numbered below zero
    needs: ClassVar[tuple[Content, ...]] = ("message text", "wording")  # without these it is blind, or partly so
    grounds: Grounds  # what the run has shown so far; set before the first step

    def __init__(self, run: Run, settings: Policy) -> None:
        self.run = run
        self.settings = settings

    @classmethod
    def applies(cls, settings: Policy) -> bool:
        """Whether there is anything to check under these settings."""
        return True

    def observe(self, step: Step) -> Iterable[Signal]:
        return ()

    def notice(self, finding: Finding) -> None:
        """Called when any detector has raised or grown a finding in this run."""

    def finish(self, reason: EndReason | None) -> Iterable[Signal]:
        """Called once when the run has finished, and never for an abandoned one."""
        return ()


def quote(step: Step, piece: str | re.Match[str] | None = None) -> Evidence:
    """Cite a piece of a step, the line around a match in its text, or else its beginning."""
    if isinstance(piece, re.Match):
        line = piece.string.rfind("\n", 0, piece.start()) + 1
        piece = piece.string[max(line, piece.start() - QUOTE_LENGTH // 2) :].partition("\n")[0]
    if piece and step.calls and piece not in (step.text or ""):
        # It was read from a call's arguments, where JSON may spell it differently.
        spellings = (piece, json.dumps(piece, ensure_ascii=False)[1:-1], json.dumps(piece)[1:-1])
        texts = [text for call in step.calls for text in (call.name, call.arguments or "")]
        piece = next((each for each in spellings if any(each in text for text in texts)), step.calls[0].name)
    text = (piece or step.text or "").strip() or (step.calls[0].name if step.calls else "")
    return Evidence(step=step.index, span_id=step.span_id, quote=text[:QUOTE_LENGTH])


def quote_ending(step: Step) -> Evidence:
    text = (step.text or "").strip()
    return quote(step, text if len(text) <= QUOTE_LENGTH else text[-QUOTE_LENGTH:].split(" ", 1)[-1])


def quote_result(step: Step) -> Evidence:
    """Of a traceback, its last line."""
    return quote(step, unwrapped(cause(step.legible)))


def quote_action(action: Action) -> Evidence:
    return Evidence(step=action.step, span_id=action.span_id, quote=action.quote.strip()[:QUOTE_LENGTH])
