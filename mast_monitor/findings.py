"""A run's result, as `replay --json` prints it and the API serves it. Fields are only ever added."""

from typing import Literal

from msgspec import Struct

from mast_monitor.steps import EndReason

Severity = Literal["info", "warning", "critical"]
Status = Literal["running", "finished", "abandoned"]
Source = Literal["detector", "judge"]

SEVERITIES: tuple[Severity, ...] = ("info", "warning", "critical")


class Evidence(Struct, frozen=True, kw_only=True):
    step: int
    span_id: str | None = None
    quote: str


class EarlierStep(Evidence, frozen=True, kw_only=True):
    """In an earlier turn of the run's session."""

    run_id: str
    agent: str


class Continuation(Struct, frozen=True):
    """A failure that was raised in an earlier turn, and goes on in this one."""

    run_id: str
    finding_id: str
    later_turns: int  # with this one


class Opinion(Struct, frozen=True, kw_only=True):
    """The judge's answer about one suspicion."""

    confirmed: bool
    reason: str
    model: str

    @property
    def outcome(self) -> str:
        return "confirmed" if self.confirmed else "dismissed"


class Finding(Struct, kw_only=True):
    id: str
    mode: str
    name: str
    severity: Severity
    source: Source
    detector: str
    agent: str
    step: int
    raised_at: int
    summary: str
    remedy: str
    evidence: list[Evidence]
    signature: str = ""  # the same for like failures in different runs
    repeats: list[int] = []  # the steps that a loop consists of
    follows: str | None = None  # the id of the finding that led to this one
    code: str | None = None  # of a learned taxonomy
    time: str | None = None  # of the step `raised_at`, RFC 3339
    opinion: Opinion | None = None
    earlier_evidence: list[EarlierStep] = []
    later_turns: int = 0  # of its session, in which the failure went on

    def goes_on_after(self, step: int) -> bool:
        return max([self.step, *self.repeats[-1:]]) > step

    @property
    def is_alarm(self) -> bool:
        return self.severity != "info"


class Suspect(Struct, kw_only=True):
    agent: str
    step: int
    reasons: list[str] = []


class Blame(Suspect, kw_only=True):
    runners_up: list[Suspect] = []
    has_evidence: bool = False  # a finding, an error or a stall supports it; else it is a guess from the step's place


class BlindSpot(Struct, frozen=True, kw_only=True):
    """Content that did not arrive, the detectors that need it, and the setting that would send it."""

    missing: str
    detectors: tuple[str, ...]
    fix: str


class Review(Struct, kw_only=True):
    """What the LLM judge made of a run. With an `error` there is no verdict, which is not a clean run."""

    model: str
    error: str | None = None
    succeeded: bool | None = None  # None: it could not tell, or the run was still open
    summary: str = ""
    mistake: Suspect | None = None  # the decisive one
    modes: list[str] = []  # all that it flags, also those that are shown as a detector's finding
    harmless: list[str] = []  # those of `modes` that cost nothing, and so raise no alarm
    steps: int = 0  # how many of the run's steps it read
    parts: int = 0
    folded: int = 0  # steps that it saw as a reference to a like step
    voided: int = 0  # verdicts dropped because the quote is not in the cited step
    tokens: int = 0
    chance: float | None = None  # with which the run was sampled


class Nudge(Struct, kw_only=True):
    """The tracer's guard told the agent of a finding."""

    step: int
    recovered: bool  # no alarm went on or began after it, and the run was not cut short


class RunResult(Struct, kw_only=True):
    run_id: str
    session_id: str | None = None
    user_id: str | None = None
    tags: list[str] = []
    service: str | None = None
    version: str | None = None
    framework: str | None = None
    status: Status
    started: str | None = None
    ended: str | None = None
    end_reason: EndReason | None = None
    task: str | None = None
    agents: list[str] = []
    spans: int | None = None
    steps: int = 0
    tool_calls: int = 0
    tokens: int = 0
    tokens_after_alarm: int = 0
    models: list[str] = []
    cost: float | None = None  # in US dollars; None if a token's price is unknown
    cost_after_alarm: float | None = None
    dialects: list[str] = []
    findings: list[Finding] = []
    unchecked: list[BlindSpot] = []
    blame: Blame | None = None
    risk: float = 0.0
    nudge: Nudge | None = None
    judge: Review | None = None
    earlier_steps: list[EarlierStep] = []  # the last few of its session, shortened
    continues: list[Continuation] = []

    @property
    def alarms(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_alarm]
