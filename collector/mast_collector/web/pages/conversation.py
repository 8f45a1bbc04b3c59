"""A stretch of a run's steps as the page shows it: evidence marked, and repeats folded."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from rapidfuzz import fuzz

from mast_collector.web.pages.excerpts import Piece, differences, excerpt
from mast_monitor.engine.finding_log import MAX_REPEATS
from mast_monitor.findings import Finding
from mast_monitor.steps import Fact, Step

STEPS_PER_PAGE = 100
_LINES = 8
_PROTOCOL_LINES = 3
_MOST_CALLS = 20
_LONGEST_ROUND = 50
_MOST_ORIGINALS = 16
_LEAST_LIKENESS = 60
_COMPARED_LENGTH = 1000
_FACT_NAMES = {
    Fact.FAILED: "failed",
    Fact.CRASHED: "crashed",
    Fact.CUT_OFF: "cut off by a limit",
    Fact.FINAL_ANSWER: "final answer",
}


@dataclass(slots=True)
class ShownCall:
    name: list[Piece]
    arguments: list[Piece] | None


@dataclass(slots=True)
class ShownStep:
    step: Step
    text: list[Piece]
    calls: list[ShownCall]
    facts: list[str]
    is_shortened: bool
    cited_by: list[Finding]
    original: int | None  # the step that this one repeats
    differences: list[Piece]


@dataclass(slots=True)
class Stretch:
    steps: list[ShownStep]
    is_folded: bool

    @property
    def originals(self) -> list[int]:
        return sorted({shown.original for shown in self.steps if shown.original is not None})


class Conversation:
    def __init__(
        self, steps: Sequence[Step], findings: Iterable[Finding], sought: Callable[[Step], list[str]] = lambda _: []
    ) -> None:
        """`sought` gives the pieces of a step that someone searched for."""
        self._sought = sought
        self._steps = steps
        self._findings = list(findings)
        self._quotes: defaultdict[int, list[str]] = defaultdict(list)
        self._cited_by: defaultdict[int, dict[str, Finding]] = defaultdict(dict)
        for finding in self._findings:
            self._cited_by[finding.step][finding.id] = finding
            for evidence in finding.evidence:
                self._quotes[evidence.step].append(evidence.quote)
                self._cited_by[evidence.step][finding.id] = finding

    def stretches(self, window: range, blamed: int | None) -> list[Stretch]:
        originals: dict[int, int] = {}
        for finding in self._findings:
            originals = self._originals(finding, window) | originals
        # The steps that someone came to see stay in sight.
        foldable = originals.keys() - {blamed, *(finding.step for finding in self._findings)}
        return [
            Stretch([self.shown(index, originals.get(index)) for index in indexes], is_folded)
            for is_folded, indexes in groupby(window, foldable.__contains__)
        ]

    def shown(self, index: int, original: int | None = None, whole: bool = False) -> ShownStep:
        step = self._steps[index]
        quotes = self._quotes[index] + self._sought(step)
        lines = None if whole else _PROTOCOL_LINES if step.kind == "protocol" else _LINES
        text = excerpt(step.text or "", quotes, lines)
        calls = [
            ShownCall(
                excerpt(call.name, quotes, lines),
                None if call.arguments is None else excerpt(call.arguments, quotes, lines),
            )
            for call in (step.calls if whole else step.calls[:_MOST_CALLS])
        ]
        pieces = text + [piece for call in calls for piece in call.name + (call.arguments or [])]
        return ShownStep(
            step,
            text,
            calls,
            facts=[name for fact, name in _FACT_NAMES.items() if step.has(fact)],
            is_shortened=Piece("omitted") in pieces or len(calls) < len(step.calls),
            cited_by=list(self._cited_by[index].values()),
            original=original,
            differences=[] if original is None else differences(_content(self._steps[original]), _content(step)),
        )

    def _originals(self, loop: Finding, window: range) -> dict[int, int]:
        """For each step in the window that repeats one from the loop's beginning, that one."""
        if not loop.repeats or loop.repeats[0] >= window.stop:
            return {}
        members = set(loop.repeats)
        if len(members) == MAX_REPEATS:  # the finding lists only the two ends of so long a loop
            members.update(range(*loop.repeats[MAX_REPEATS // 2 - 1 : MAX_REPEATS // 2 + 1]))
        beginning = range(loop.repeats[0], min(loop.repeats[0] + _LONGEST_ROUND, window.start))
        firsts: list[Step] = []
        found = {}
        for step in (self._steps[index] for index in (*beginning, *window)):
            if step.index not in members and step.asked_at not in members:
                continue
            if original := _most_alike(step, firsts):
                found[step.index] = original.index
            elif len(firsts) < _MOST_ORIGINALS:
                firsts.append(step)
        return found


def _most_alike(step: Step, firsts: list[Step]) -> Step | None:
    content = _content(step)[:_COMPARED_LENGTH]
    likeness = [
        (fuzz.ratio(content, _content(first)[:_COMPARED_LENGTH]), first)
        for first in firsts
        if _shape(first) == _shape(step)
    ]
    best, first = max(likeness, key=lambda pair: pair[0], default=(0, None))
    return first if best >= _LEAST_LIKENESS else None


def _shape(step: Step) -> object:
    return step.role, step.agent, [call.name for call in step.calls], step.answers and step.answers.name


def _content(step: Step) -> str:
    return "\n".join(filter(None, [step.text, *(f"{call.name} {call.arguments or ''}" for call in step.calls)]))
