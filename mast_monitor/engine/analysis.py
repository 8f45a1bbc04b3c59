"""The one engine behind live analysis and replay: messages in, findings out."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from mast_monitor.attribution import blame, risk
from mast_monitor.attribution.weights import Vector, shipped
from mast_monitor.common.errors import UserError
from mast_monitor.common.forgetting import Log
from mast_monitor.common.times import rfc3339
from mast_monitor.detectors import DETECTORS, installed
from mast_monitor.detectors.base import Content, Detector, Signal
from mast_monitor.detectors.settings import DetectorSettings, Policy
from mast_monitor.engine.finding_log import Findings
from mast_monitor.engine.panel import Panel
from mast_monitor.engine.prices import Bill, PriceList
from mast_monitor.engine.session import Session, placed
from mast_monitor.engine.turns import Earlier, Turn, places_read
from mast_monitor.findings import Blame, BlindSpot, Finding, RunResult, Status
from mast_monitor.inputs.calls import OpenCalls
from mast_monitor.meaning.reading import Reading
from mast_monitor.steps import EndReason, Fact, Message, Run, Step, ToolCall, Transcript

MAX_AGENTS = 100
MAX_TASK = 2000
_CAPTURE_CONTENT = "Turn on content capture in the instrumentation."
_FIXES: dict[Content, str] = {
    "wording": "Send text in place of fingerprints, with a redaction callback if need be.",
    "earlier turns": "Give all turns of a conversation one session id, from its first turn on, and send each of them.",
}


class Engine:
    """Holds what all runs share.

    `on_fault` is told the name of a detector that raised. `detectors` replaces the installed ones: with none, an
    analysis only builds steps.
    """

    def __init__(
        self,
        settings: DetectorSettings | None = None,
        on_fault: Callable[[str], None] | None = None,
        detectors: Sequence[type[Detector]] | None = None,
    ) -> None:
        self.settings = settings or DetectorSettings()
        self.on_fault = on_fault
        self.prices = PriceList(self.settings.prices)
        kinds = installed() if detectors is None else detectors
        self._default = _lineup(self.settings, kinds)
        self._by_service = {name: _lineup(self.settings.for_service(name), kinds) for name in self.settings.services}
        self.foreign_modules = {kind.__module__ for kind in kinds if kind not in DETECTORS}

    @property
    def shared(self) -> dict[str, object]:
        """What the state of a run refers to, and does not own."""
        policies = {f"policy of {name}": policy for name, (policy, _) in self._by_service.items()}
        return {**policies, "engine": self, "policy": self.settings, "prices": self.prices, "on fault": self.on_fault}

    def start(self, run: Run, earlier: Earlier = ()) -> "Analysis":
        policy, detectors = self._by_service.get(run.service or "", self._default)
        return Analysis(run, earlier if run.session_id else (), policy, detectors, self.on_fault, self.prices)

    def analyse(self, transcript: Transcript, earlier: Earlier = ()) -> "Analysis":
        analysis = self.start(transcript.run, earlier)
        for message in transcript.messages:
            analysis.add(message)
        analysis.finish(transcript.end_reason)
        return analysis


def _lineup(policy: Policy, kinds: Sequence[type[Detector]]) -> tuple[Policy, list[type[Detector]]]:
    names = [kind.name for kind in installed()]
    if unknown := set(policy.disabled_detectors).difference(names):
        raise UserError(f"disabled_detectors: no detector is named {min(unknown)}. There are: {', '.join(names)}.")
    return policy, [kind for kind in kinds if kind.name not in policy.disabled_detectors and kind.applies(policy)]


class _LoneRun(NamedTuple):
    """Not the analysis itself: a run that is in no reference cycle is freed with no work for the garbage collector."""

    findings: Findings
    steps: Sequence[Step]

    def record(self, detector: Detector, signal: Signal) -> Finding | None:
        return self.findings.record(detector, signal, self.steps[-1])


class Analysis:
    """One run on its way through the detectors. It only moves forward: to revise a step, start another."""

    def __init__(
        self,
        run: Run,
        earlier: Earlier,
        policy: Policy,
        detectors: list[type[Detector]],
        on_fault: Callable[[str], None] | None,
        prices: PriceList,
    ) -> None:
        self.run, self.earlier = run, earlier
        run = placed(run, earlier)
        self.steps: Log[Step] = Log()
        self._findings = Findings(run)
        self.findings: dict[str, Finding] = self._findings.by_id
        session = Session(run, earlier, self._findings, self.steps, policy.repeat_limit) if run.session_id else None
        self._session = session
        is_partial = not session.is_whole if session else run.resumed
        self._reading = Reading(run, policy.stop_words, policy.repeat_similarity, is_partial)
        self._open_calls = OpenCalls()
        self._task = run.task
        self._agents: dict[str, None] = {}
        self._last_agent: str | None = None
        self._tool_calls = 0
        self._tokens = 0
        self._tokens_after_alarm = 0
        self._bill, self._bill_after_alarm = Bill(prices), Bill(prices)
        self._missing: dict[Content, None] = {}
        self._end_reason: EndReason | None = None
        self._tally = risk.Tally()
        self._blame: Blame | None = None
        recorder = session or _LoneRun(self._findings, self.steps)
        self._panel = Panel(run, policy, self._reading.grounds, detectors, recorder, on_fault)
        self._opens_turn = False
        if session:
            self._recall(session)
        if policy.tool_prerequisites and run.resumed and not (run.past and run.past.is_certain):
            self._missing["earlier turns"] = None

    def _recall(self, session: Session) -> None:
        for number, turn in enumerate(session.turns()):
            self._opens_turn = number > 0
            for index, message in turn:
                step = self._read(message, index)
                session.note(step)
                self._panel.recall(step)
        self._opens_turn = bool(self.earlier) and not session.goes_on

    def _read(self, message: Message, index: int) -> Step:
        opens_turn = self._opens_turn and message.role != "system"
        if opens_turn:
            self._open_calls, self._opens_turn = OpenCalls(), False
        step = self._step(message, index)
        if opens_turn:
            step.facts |= Fact.NEW_TURN
        self._reading.add(step)
        return step

    def add(self, message: Message) -> None:
        step = self._read(message, len(self.steps))
        self.steps.append(step)
        self._count(step)
        if message.usage:
            self._bill.add(message.usage)
            self._bill_after_alarm.add(message.usage if self._findings.has_alarm else ())
        self._tally.add(step)
        self._panel.observe(step)
        if self._session:
            self._session.note(step)
            step.asked_at = None if (step.asked_at or 0) < 0 else step.asked_at

    def finish(self, reason: EndReason | None) -> None:
        self._end_reason = reason
        if not self.steps:
            return
        self._reading.conventions.mark_end(self.steps[-1], reason)
        if reason != "paused":  # what is still open is for the next run to do
            self._panel.finish(reason)
        self.assign_blame()

    def assign_blame(self) -> None:
        """Part of `finish`. Call it alone for a fragment of a run, whose ending can't be judged."""
        if not self.steps:
            return
        found = self.findings.values()
        self._blame = blame.outage(self.steps[-1], found) or blame.blame(
            shipped().blame, blame.candidates(self.steps, found)
        )

    def pin_steps(self) -> None:
        """Those that a snapshot must keep, for the result, the blame and the session's next turn."""
        count = len(self.steps)
        read = places_read(count) if self._session else range(count)[:1]
        self.steps.pinned = {*read, *blame.places_weighed(count, self.findings.values())}

    def summary(self, end_reason: EndReason | None) -> Turn | None:
        """What the session's next turn needs of this one."""
        return self._session.summary(self._task, is_paused=end_reason == "paused") if self._session else None

    def risk_features(self) -> Vector:
        return self._tally.features(self.findings.values())

    def result(self, status: Status = "finished") -> RunResult:
        """Costs the same however many steps there are, and is not changed by later ones."""
        cost = self._bill.total(self._tokens) if self._tokens else None
        return RunResult(
            run_id=self.run.id,
            session_id=self.run.session_id,
            user_id=self.run.user_id,
            tags=list(self.run.tags),
            service=self.run.service,
            framework=self.run.framework,
            status=status,
            started=rfc3339(self.steps[0].time_ns) if self.steps else None,
            ended=rfc3339(self.steps[-1].time_ns) if self.steps and status != "running" else None,
            end_reason=self._end_reason,
            task=self._task or None,
            agents=list(self._agents),
            steps=len(self.steps),
            tool_calls=self._tool_calls,
            tokens=self._tokens,
            tokens_after_alarm=self._tokens_after_alarm,
            models=list(self._bill.models),
            cost=cost,
            cost_after_alarm=None if cost is None else self._bill_after_alarm.total(self._tokens_after_alarm),
            findings=list(self.findings.values()),
            unchecked=[self._blind_spot(missing) for missing in self._missing],
            blame=self._blame,
            risk=round(risk.risk(shipped().risk, self.risk_features()), 4),
            earlier_steps=self._session.last_steps() if self._session else [],
            continues=self._session.continuations() if self._session else [],
        )

    def _step(self, message: Message, index: int) -> Step:
        step = Step.of(message, index)
        if message.role == "tool":
            if asked := self._open_calls.answer(message):
                request, step.answers = asked
                step.agent, step.asked_at = request.agent, request.index
            else:
                step.agent = message.name or self._last_agent or "assistant"
                step.answers = ToolCall(message.tool, None, message.call_id) if message.tool else None
        if message.calls:
            self._open_calls.add(step)
        return step

    def _count(self, step: Step) -> None:
        self._tokens += step.tokens
        if self._findings.has_alarm:
            self._tokens_after_alarm += step.tokens
        if step.role == "system":
            return
        if len(self._agents) < MAX_AGENTS:
            self._agents[step.agent] = None
        if self._task is None and self._last_agent is None and step.kind in ("person", "speech") and step.legible:
            self._task = step.legible[:MAX_TASK]
        if step.kind != "person":
            self._last_agent = step.agent
        if step.calls:
            self._tool_calls += len(step.calls)
            if any(call.arguments is None for call in step.calls):
                self._missing["tool arguments"] = None
        elif step.text is None:
            self._missing["tool results" if step.role == "tool" else "message text"] = None
        if step.opaque:
            self._missing["wording"] = None

    def _blind_spot(self, missing: Content) -> BlindSpot:
        blind = tuple(kind.name for kind in self._panel.kinds if missing in kind.needs)
        return BlindSpot(missing=missing, detectors=blind, fix=_FIXES.get(missing, _CAPTURE_CONTENT))
