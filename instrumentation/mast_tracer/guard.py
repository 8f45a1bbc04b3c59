"""Asks the collector, from a thread of its own, for the findings of this process's runs."""

import json
import threading
import time
from dataclasses import fields
from typing import Any

from mast_tracer.config import Config
from mast_tracer.findings import Finding, RunStopped
from mast_tracer.losses import contained, log, losses
from mast_tracer.runs import Run, ended_runs, open_runs
from mast_tracer.transport import Connection

_POLL_SECONDS = 0.15
_SLOW_POLL_SECONDS = 1.0
_MAX_RUNS_PER_REQUEST = 1000
# Findings follow a run's latest span closely, or its end by the collector's grace. Quieter runs are not polled.
_WATCH_SECONDS = 60.0


class Guard:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._connection = Connection(config.endpoint, config.token)
        self._closed = False
        threading.Thread(target=self._work, name="mast_tracer.guard", daemon=True).start()

    def close(self) -> None:
        self._closed = True

    def _work(self) -> None:
        slow_poll_due = 0.0
        while not self._closed:
            with contained:
                since = time.time_ns() - _WATCH_SECONDS * 1e9
                runs = list(open_runs.copy().values())
                if time.monotonic() >= slow_poll_due:
                    slow_poll_due = time.monotonic() + _SLOW_POLL_SECONDS
                    runs += ended_runs.copy()
                runs = [run for run in runs if run.latest_ns > since]
                for first in range(0, len(runs), _MAX_RUNS_PER_REQUEST):
                    self._poll(runs[first : first + _MAX_RUNS_PER_REQUEST])
            time.sleep(_POLL_SECONDS)
        self._connection.close()

    def _poll(self, runs: list[Run]) -> None:
        body = json.dumps({"run_ids": [run.id for run in runs]}).encode()
        reply = self._connection.post("/v1/findings", body, {"Content-Type": "application/json"})
        if reply is None or reply.status != 200:
            cause = "no answer" if reply is None else f"HTTP {reply.status}"
            losses.warn_once("guard", f"the guard got {cause} from {self._connection.address}; runs go on unguarded")
            time.sleep(_SLOW_POLL_SECONDS)
            return
        found = json.loads(reply.body)["runs"]
        for run in runs:
            for entry in found.get(run.id, ()):
                self._act(run, entry)

    def _act(self, run: Run, entry: dict[str, Any]) -> None:
        known: dict[str, Any] = {field.name: entry.get(field.name) for field in fields(Finding)}
        finding = Finding(**{**known, "run_id": run.id})
        if self._config.on_finding is not None and finding.id not in run.reported_findings:
            run.reported_findings.add(finding.id)
            try:
                self._config.on_finding(finding)
            except RunStopped:
                run.stop(finding)
            except Exception:
                log.exception("mast_tracer: on_finding raised; the run goes on")
        if finding.severity == "info":
            return
        if finding.mode in self._config.nudge_on:
            run.nudge.plan(finding, run.model_calls)
            if entry.get("after_nudge") or run.nudge.is_undeliverable(run.model_calls):
                run.stop(finding)
        elif finding.mode in self._config.stop_on:
            run.stop(finding)
