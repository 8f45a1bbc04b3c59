"""Everything that the page of one run shows."""

from collections.abc import Sequence

import sqlalchemy as sa

from mast_collector.store.alert_state import Muted
from mast_collector.store.reviews import is_waiting
from mast_collector.triage.marks import marks_of
from mast_collector.triage.mutes import runs_alike
from mast_collector.triage.problem_ids import ProblemKey
from mast_collector.triage.sessions import place_in_session
from mast_collector.web.pages.conversation import STEPS_PER_PAGE, Conversation
from mast_collector.web.pages.hits import Hits
from mast_collector.web.pages.timeline import Timeline
from mast_monitor.engine.events import events_of, rank
from mast_monitor.findings import Blame, Finding, RunResult
from mast_monitor.steps import Step

_MOST_FINDINGS = 40
_MOST_GROWN_STEPS = 5 * STEPS_PER_PAGE


class RunView:
    """`step` or `finding_id` names what must be on the page, which can't hold all of a long run.

    A page that shows a live run's last step `grows`: it takes in new steps past the usual number.
    """

    def __init__(
        self,
        connection: sa.Connection,
        run: RunResult,
        steps: Sequence[Step],
        step: int | None,
        finding_id: str,
        grows: bool,
        hits: Hits,
    ) -> None:
        self.q = hits.q
        self.marks = marks_of(connection, run.run_id)
        self.muted = Muted(connection)
        self.turn = place_in_session(connection, run)
        self.awaits_judge = is_waiting(connection, run.run_id)
        self.finding_id = finding_id
        self.step_count = len(steps)
        self.judges_blame = _judges_blame(run)
        self.has_cause = bool(run.blame and run.blame.has_evidence)
        has_failed = run.alarms or self.marks.failed
        self.blame = self.judges_blame or (run.blame if self.has_cause and has_failed else None)
        shown = sorted(run.findings, key=lambda one: (one.id != finding_id, _urgency(one)))[:_MOST_FINDINGS]
        self.findings = {one.id: one for one in sorted(shown, key=_urgency)}
        self.events = events_of(self.findings.values())
        self.problems = {event.head.id: ProblemKey(run.service or "", event.head.signature).id for event in self.events}
        self.runs_alike = runs_alike(connection, run.service or "", {one.signature for one in shown})
        standing = {one.id for one in run.findings}
        self.withdrawn_marks = [mark for mark in self.marks.on_findings.values() if mark.finding_id not in standing]
        if step is None:
            step = shown[0].step if shown else len(steps) if run.status == "running" else 0
        start = max(min(step, len(steps) - 1), 0) // STEPS_PER_PAGE * STEPS_PER_PAGE
        self.window = range(start, min(start + (_MOST_GROWN_STEPS if grows else STEPS_PER_PAGE), len(steps)))
        self.grows = grows or (run.status == "running" and self.window.stop == len(steps))
        cited = (at for one in run.findings for at in (one.step, *(evidence.step for evidence in one.evidence)))
        self.next_cited = min((at for at in cited if self.window.stop <= at < len(steps)), default=None)
        blamed = self.blame.step if self.blame else None
        self.timeline = Timeline(steps, list(self.findings.values()), blamed)
        self.stretches = Conversation(steps, run.findings, hits.quotes).stretches(self.window, blamed)
        self.start_ns = next((one.time_ns for one in steps if one.time_ns), None)


def _judges_blame(run: RunResult) -> Blame | None:
    """The run's own `blame` knows nothing of a failure that only the judge saw."""
    mistake = run.judge.mistake if run.judge else None
    if mistake and {alarm.source for alarm in run.alarms} == {"judge"}:
        return Blame(agent=mistake.agent, step=mistake.step, reasons=mistake.reasons)
    return None


def _urgency(finding: Finding) -> tuple[int, int]:
    return -rank(finding), finding.step
