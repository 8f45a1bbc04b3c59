"""Plays the teams, and prints each finding as the collector raises it."""

import time

import msgspec
from rich.text import Text

import mast_tracer
from mast_cli.client import CollectorClient
from mast_cli.demo.teams import TEAMS, Team
from mast_cli.terminal import counted, finding_in_full, indented, show
from mast_monitor.common.errors import UserError
from mast_monitor.findings import RunResult

_TURN_SECONDS = 0.25
_PATIENCE_SECONDS = 60


def play_all(collector: CollectorClient) -> None:
    mast_tracer.init(endpoint=collector.url, version="demo")
    results = [_Watch(collector).play(team) for team in TEAMS]
    flagged = sum(bool(result.alarms) for result in results)
    show("", Text(f"{flagged} of {counted(len(results), 'run')} raised an alarm.", "bold"))


class _Watch:
    def __init__(self, collector: CollectorClient) -> None:
        self._collector = collector
        self._shown: set[str] = set()

    def play(self, team: Team) -> RunResult:
        show("", Text.assemble((team.service, "bold cyan"), f"  {team.task}"))
        with mast_tracer.run(task=team.task, service=team.service) as run:
            for _ in team.play():
                time.sleep(_TURN_SECONDS)
                self._look(str(run.id), "live")
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not (result := self._look(str(run.id), "at the end")) or result.status == "running":
            if time.monotonic() > deadline:
                raise UserError(f"the collector at {self._collector.url} did not finish run {run.id}")
            time.sleep(0.1)
        outcome = counted(len(result.alarms), "alarm") if result.alarms else "no alarm"
        show(indented(Text(f"Finished after {counted(result.steps, 'step')} with {outcome}.", "dim")))
        return result

    def _look(self, run_id: str, when: str) -> RunResult | None:
        body = self._collector.get(f"/api/v1/runs/{run_id}")
        result = msgspec.json.decode(body, type=RunResult) if body else None
        for finding in result.findings if result else ():
            if finding.id not in self._shown:
                self._shown.add(finding.id)
                show(indented(finding_in_full(finding, f"[{when}]")))
        return result
