"""People's marks on findings and runs, and what follows from them: precision, and labels."""

from dataclasses import dataclass
from itertools import groupby

import sqlalchemy as sa
from msgspec import Struct

from mast_collector.store.database import Database
from mast_collector.store.tables.core import findings
from mast_collector.store.tables.triage import marks
from mast_monitor.common.intervals import wilson
from mast_monitor.evaluation.labels import Label
from mast_monitor.findings import Finding, RunResult
from mast_monitor.taxonomy import MODES

_THE_RUN = ""  # in place of a finding's id


@dataclass(frozen=True, slots=True)
class Mark:
    finding_id: str
    is_right: bool
    mode: str
    detector: str
    step: int


@dataclass(frozen=True, slots=True)
class RunMarks:
    on_findings: dict[str, Mark]  # by id; some may since have been withdrawn
    failed: bool


class Precision(Struct):
    """The last three are null until a finding is marked."""

    detector: str
    mode: str
    findings: int = 0
    right: int = 0
    wrong: int = 0
    precision: float | None = None
    low: float | None = None
    high: float | None = None


def mark_finding(database: Database, run: RunResult, finding: Finding, is_right: bool | None) -> None:
    copied = {"mode": finding.mode, "detector": finding.detector, "step": finding.raised_at}
    _set(database, run, finding.id, is_right, copied)


def take_back(database: Database, run: RunResult, finding_id: str) -> bool:
    """Returns whether there was a mark."""
    if finding_id not in database.ask(marks_of, run.run_id).on_findings:
        return False
    _set(database, run, finding_id, None, {})
    return True


def mark_failed(database: Database, run: RunResult, failed: bool) -> None:
    _set(database, run, _THE_RUN, failed or None, {})


def _set(database: Database, run: RunResult, finding_id: str, is_right: bool | None, copied: dict[str, object]) -> None:
    with database.write() as connection:
        if is_right is None:
            connection.execute(marks.delete().where(marks.c.run_id == run.run_id, marks.c.finding_id == finding_id))
        else:
            row = {"run_id": run.run_id, "finding_id": finding_id, "is_right": is_right, "service": run.service}
            connection.execute(database.upsert(marks), row | copied)


def marks_of(connection: sa.Connection, run_id: str) -> RunMarks:
    query = sa.select(*marks.c["finding_id", "is_right", "mode", "detector", "step"]).where(marks.c.run_id == run_id)
    found = {row.finding_id: Mark(*row) for row in connection.execute(query)}
    return RunMarks(found, found.pop(_THE_RUN, None) is not None)


def failed_among(connection: sa.Connection, run_ids: list[str]) -> set[str]:
    query = sa.select(marks.c.run_id).where(marks.c.run_id.in_(run_ids), marks.c.finding_id == _THE_RUN)
    return set(connection.scalars(query))


def precision_by_detector(connection: sa.Connection, service: str = "") -> list[Precision]:
    raised = sa.select(findings.c.detector, findings.c.mode, sa.func.count()).where(~findings.c.withdrawn)
    marked = sa.select(marks.c.detector, marks.c.mode, sa.func.count().filter(marks.c.is_right), sa.func.count())
    marked = marked.where(marks.c.finding_id != _THE_RUN)
    if service:
        raised, marked = raised.where(findings.c.service == service), marked.where(marks.c.service == service)
    rows = {
        (mode, detector): Precision(detector, mode, count)
        for detector, mode, count in connection.execute(raised.group_by(findings.c.detector, findings.c.mode))
    }
    for detector, mode, right, count in connection.execute(marked.group_by(marks.c.detector, marks.c.mode)):
        row = rows.setdefault((mode, detector), Precision(detector, mode))
        rate = wilson(right, count)
        row.right, row.wrong, row.precision, row.low, row.high = right, count - right, rate.value, rate.low, rate.high
    return [rows[key] for key in sorted(rows)]


def labels(connection: sa.Connection, service: str = "") -> list[Label]:
    """One for each marked run. A mode counts as absent only when all its findings there are marked wrong."""
    other = marks.alias()
    is_marked = sa.exists().where(other.c.run_id == findings.c.run_id, other.c.finding_id == findings.c.id)
    has_unmarked = sa.exists().where(
        findings.c.run_id == marks.c.run_id, findings.c.mode == marks.c.mode, ~findings.c.withdrawn, ~is_marked
    )
    query = sa.select(marks, has_unmarked.label("has_unmarked")).order_by(marks.c.run_id, marks.c.step.desc())
    rows = connection.execute(query.where(marks.c.service == service) if service else query)
    found = []
    for run_id, group in groupby(rows, lambda row: row.run_id):
        of_run = list(group)
        of_findings = [row for row in of_run if row.finding_id != _THE_RUN]
        modes = {row.mode: row.step for row in of_findings if row.is_right}  # the earliest step comes last, and stays
        settled = modes.keys() | {row.mode for row in of_findings if not row.has_unmarked}
        success = False if len(of_findings) < len(of_run) else None
        found.append(Label(run_id, modes, [mode for mode in MODES if mode not in settled], success))
    return found
