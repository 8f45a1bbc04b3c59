"""A run's place in its session. The earlier turns' steps are numbered below zero, and never leave this file so."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from msgspec.structs import replace as replace_in

from mast_monitor.detectors.base import QUOTE_LENGTH, Detector, Signal, quote
from mast_monitor.engine.finding_log import MAX_EVIDENCE, Findings
from mast_monitor.engine.turns import TURNS_REMEMBERED, Earlier, Raised, Turn, kept_of, lineage_after
from mast_monitor.findings import Continuation, EarlierStep, Finding
from mast_monitor.steps import Message, Past, Run, Step

_STEPS_SHOWN = 10
_MOST_TOOLS = 200
_MOST_RAISED = 20


def placed(run: Run, earlier: Earlier) -> Run:
    """The run as detectors know it."""
    if not run.session_id:
        return run
    if not earlier:  # so whatever its prompt shows before the request is examples
        return replace(run, past=run.past and replace(run.past, is_certain=True))
    last, shown = earlier[-1], run.past or Past((), is_certain=False)
    past = Past((*(last.tools or ()), *shown.tools), True) if last.tools is not None or shown.is_certain else None
    return replace(run, resumed=True, past=past, task=last.paused_task or run.task)


class Session:
    def __init__(self, run: Run, earlier: Earlier, findings: Findings, steps: Sequence[Step], loop_length: int) -> None:
        self.continues: dict[str, Raised] = {}
        self.goes_on = bool(earlier) and earlier[-1].paused_task is not None  # it is the rest of a run that paused
        self.is_whole = earlier[-1].is_whole and len(earlier[-1].lineage) < len(earlier) if earlier else not run.resumed
        self.is_whole &= len(earlier) < TURNS_REMEMBERED
        self._run, self._earlier, self._findings, self._steps = run, earlier, findings, steps
        self._loop_length = loop_length
        self._origins = [(turn.run_id, step, said) for turn in earlier for step, said in turn.messages.items()]
        self._agents: dict[int, str] = {}
        self._before = {each.kind: each for each in earlier[-1].raised} if earlier else {}
        self._raised: dict[str, Raised] = {}
        self._waiting: dict[str, tuple[Detector, Signal]] = {}
        self._tools = dict.fromkeys(run.past.tools if run.past else ())

    def turns(self) -> Iterator[list[tuple[int, Message]]]:
        """The earlier messages with their numbers. A turn that paused is one with the next."""
        index = -len(self._origins)
        together: list[tuple[int, Message]] = []
        for turn in self._earlier:
            together += enumerate(turn.messages.values(), index)
            index += len(turn.messages)
            if turn.paused_task is None:
                yield together
                together = []
        if together:
            yield together

    def note(self, step: Step) -> None:
        if step.index < 0:
            self._agents[step.index] = step.agent
        elif step.answers and not step.failed and len(self._tools) < _MOST_TOOLS:
            self._tools[step.answers.name] = None
        if self._waiting and step.kind in ("speech", "call"):
            waiting, self._waiting = self._waiting, {}
            for kind, (detector, signal) in waiting.items():
                here = replace(signal, agent=step.agent, step=step.index, evidence=[*signal.evidence, quote(step)])
                self._raise(kind, detector, here)

    def record(self, detector: Detector, signal: Signal) -> Finding | None:
        if not self._steps:
            return None
        kind = f"{detector.name} {signal.key} {signal.pattern}"
        cited = [*signal.repeats, signal.step, *(piece.step for piece in signal.evidence)]
        before, own_repeats = self._before.get(kind), sum(step >= 0 for step in signal.repeats)
        is_told = before is not None and (before.is_alarm or signal.severity == "info")
        if before and is_told and min(cited) < 0 and own_repeats < self._loop_length and kind not in self._raised:
            self.continues[kind] = replace_in(before, later_turns=before.later_turns + 1, idle_turns=0)
            return None
        if signal.step < 0:
            step = min((step for step in cited if step >= 0 and self._steps[step].agent == signal.agent), default=None)
            if step is None:  # a finding names the agent of its step, who has yet to speak in this turn
                self._waiting[kind] = detector, signal
                return None
            signal = replace(signal, step=step)
        return self._raise(kind, detector, signal)

    def _raise(self, kind: str, detector: Detector, signal: Signal) -> Finding | None:
        earlier = sorted({(piece.step, piece.quote) for piece in signal.evidence if piece.step < 0})[-MAX_EVIDENCE:]
        own = replace(signal, repeats=[step for step in signal.repeats if step >= 0])
        finding = self._findings.record(detector, own, self._steps[-1], list(self._cited(earlier)))
        if finding:
            self.continues.pop(kind, None)
            self._raised[kind] = Raised(kind, self._run.id, finding.id, finding.is_alarm)
        return finding

    def _cited(self, quotes: Iterable[tuple[int, str]]) -> Iterator[EarlierStep]:
        for index, text in quotes:
            run_id, step, message = self._origins[index]
            if step >= 0:
                agent = self._agents[index]
                yield EarlierStep(run_id=run_id, step=step, span_id=message.span_id, agent=agent, quote=text)

    def last_steps(self) -> list[EarlierStep]:
        shown = range(-min(len(self._origins), _STEPS_SHOWN), 0)
        return list(self._cited((index, _gist(self._origins[index][2])) for index in shown))

    def continuations(self) -> list[Continuation]:
        return [Continuation(each.run_id, each.id, each.later_turns) for each in self.continues.values()]

    def summary(self, task: str | None, is_paused: bool) -> Turn:
        messages, is_all = kept_of(self._steps)
        if task and not self.goes_on and all(message.role != "user" for message in messages.values()):
            messages = {-1: Message("user", task), **messages}
        idle = {kind: replace_in(each, idle_turns=each.idle_turns + 1) for kind, each in self._before.items()}
        raised = [
            each for each in (idle | self.continues | self._raised).values() if each.idle_turns < TURNS_REMEMBERED
        ]
        is_known = self._run.past is not None or not self._run.resumed
        return Turn(
            self._run.id,
            messages,
            self.is_whole and is_all,
            tuple(self._tools)[:_MOST_TOOLS] if is_known else None,
            tuple(raised[-_MOST_RAISED:]),
            (task or "") if is_paused else None,
            lineage_after(self._earlier),
        )


def _gist(message: Message) -> str:
    calls = (f"{call.name} {call.arguments or ''}" for call in message.calls)
    return "" if message.opaque else " ".join([*calls, message.text or ""]).strip()[:QUOTE_LENGTH]
