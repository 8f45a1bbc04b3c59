"""The report that `replay` prints for a person: each run as it is done, then the totals."""

from collections import Counter

from msgspec.structs import replace
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from mast_cli.terminal import counted, finding_in_full, finding_title, indented, plain, show
from mast_monitor.engine.replay import Replayed
from mast_monitor.findings import BlindSpot, RunResult

_QUIET_RUNS_LISTED = 20
_AGENTS_LISTED = 6


class Report:
    def __init__(self, *, every_run: bool) -> None:
        self._every_run = every_run
        self._counts: Counter[str] = Counter()
        self._alarmed: Counter[tuple[str, str]] = Counter()  # runs, by mode and its name
        self._noted: Counter[tuple[str, str]] = Counter()
        self._unchecked: Counter[BlindSpot] = Counter()

    def add(self, run: Replayed) -> None:
        result = run.result
        alarmed = {(finding.mode, finding.name) for finding in result.alarms}
        self._alarmed.update(alarmed)
        self._noted.update({(finding.mode, finding.name) for finding in result.findings} - alarmed)
        # The fixes are settings of instrumentations, which a log never had.
        self._unchecked.update(spot if result.spans else replace(spot, fix="") for spot in result.unchecked)
        self._counts.update(
            runs=1,
            alarmed=bool(alarmed),
            abandoned=result.status == "abandoned",
            stored=run.stored is not None,
            appeared=len(run.appeared),
            vanished=len(run.vanished),
        )
        if alarmed or run.is_changed or _lacks_verdict(result) or (self._every_run and result.findings):
            show(run_in_full(run), "")
        elif self._every_run or self._counts["listed"] < _QUIET_RUNS_LISTED:
            self._counts["listed"] += 1
            brief = [*map(finding_title, result.findings), *_review(result)]
            show(_title(run), *map(indented, brief), "")
        else:
            self._counts["unlisted"] += 1

    def finish(self, *, is_complete: bool) -> None:
        counts = self._counts
        if not counts["runs"]:
            if is_complete:
                show("No runs.")
            return
        verdict = f"{counts['alarmed']:,} with an alarm" if counts["alarmed"] else "no alarm"
        abandoned = f", {counts['abandoned']:,} abandoned" if counts["abandoned"] else ""
        parts: list[RenderableType] = [Text(f"{counted(counts['runs'], 'run')}: {verdict}{abandoned}.", "bold")]
        if counts["runs"] > 1 and (self._alarmed or self._noted):
            parts.append(indented(self._modes()))
        if counts["stored"]:
            changes = f"{counted(counts['appeared'], 'finding')} appeared, {counts['vanished']:,} vanished"
            parts.append(f"Against the stored results: {changes}.")
        for spot, runs in self._unchecked.most_common():
            blind = f"In {counted(runs, 'run')}, {', '.join(spot.detectors)} lacked {spot.missing}. {spot.fix}"
            parts.append(Text.assemble(("Not checked: ", "yellow"), plain(blind, 1000)))
        if counts["unlisted"]:
            parts.append(
                Text(f"{counted(counts['unlisted'], 'run')} with no alarm not listed; --all lists them.", "dim")
            )
        show(*parts)

    def _modes(self) -> Table:
        table = Table("Mode", box=None, pad_edge=False, header_style="dim")
        for heading in ("Runs with an alarm", "Share", "Info only"):
            table.add_column(heading, justify="right")
        for mode in sorted(self._alarmed + self._noted, key=lambda mode: (-self._alarmed[mode], mode)):
            share = self._alarmed[mode] / self._counts["runs"]
            table.add_row(plain(" ".join(mode)), f"{self._alarmed[mode]:,}", f"{share:.1%}", f"{self._noted[mode]:,}")
        return table


def run_in_full(run: Replayed) -> Group:
    result = run.result
    body: list[RenderableType] = []
    if result.task:
        body.append(Text.assemble(("Task: ", "dim"), plain(result.task, 200)))
    if result.agents:
        others = len(result.agents) - _AGENTS_LISTED
        listed = ", ".join(plain(agent, 40) for agent in result.agents[:_AGENTS_LISTED])
        body.append(Text.assemble(("Agents: ", "dim"), listed, f" and {others:,} more" if others > 0 else ""))
    for finding in sorted(result.findings, key=lambda finding: (not finding.is_alarm, finding.step)):
        body += ["", finding_in_full(finding, "APPEARED" if finding in run.appeared else "")]
    for finding in run.vanished:
        body += ["", finding_title(finding, "VANISHED")]
    if result.alarms and result.blame and result.blame.has_evidence:
        reasons = plain(" ".join(result.blame.reasons))
        where = f"{plain(result.blame.agent, 80)}, step {result.blame.step}"
        body += ["", Text.assemble(("Most likely cause: ", "bold"), where, f". {reasons}" if reasons else "")]
    return Group(_title(run), indented(Group(*body, *_review(result))))


def _review(result: RunResult) -> list[Text]:
    if not (review := result.judge):
        return []
    if review.error:
        return [Text.assemble(("The judge gave no verdict: ", "bold yellow"), plain(review.error))]
    outcome = {True: "the run succeeded", False: "the run failed", None: "the outcome is unclear"}[review.succeeded]
    if review.mistake:
        outcome += f", with the decisive mistake by {plain(review.mistake.agent, 80)} at step {review.mistake.step}"
    return [Text.assemble(("Judge: ", "bold"), f"{outcome}. {plain(review.summary)}")]


def _lacks_verdict(result: RunResult) -> bool:
    return bool(result.judge and result.judge.error)


def _title(run: Replayed) -> Text:
    result = run.result
    mark = ("✗", "bold red") if result.alarms else ("?", "yellow") if _is_unsure(result) else ("✓", "green")
    facts = [
        result.service,
        result.session_id and f"session {result.session_id}",
        bool(result.continues) and f"the failure of {result.continues[0].run_id} goes on",
        result.status != "finished" and result.status,
        counted(result.steps, "step"),
        result.tool_calls > 0 and counted(result.tool_calls, "tool call"),
        run.origin,
    ]
    details = " · ".join(plain(fact, 200) for fact in facts if fact)
    return Text.assemble(mark, (f" {plain(result.run_id, 100)}  ", "bold"), (details, "dim"))


def _is_unsure(result: RunResult) -> bool:
    return bool(result.unchecked or result.continues) or _lacks_verdict(result) or result.status != "finished"
