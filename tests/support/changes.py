"""Findings and changes of runs, made by hand."""

import time

from mast_collector.store.changes import RunChange
from mast_monitor.findings import Finding, RunResult


def finding(id="f1", **fields):
    defaults = {
        "mode": "1.3",
        "name": "Step repetition",
        "severity": "warning",
        "source": "detector",
        "detector": "repeats",
        "agent": "support",
        "step": 1,
        "raised_at": 6,
        "summary": "The same call, three times.",
        "remedy": "Change the approach.",
        "evidence": [],
        "signature": "same-call",
    }
    return Finding(id=id, **defaults | fields)


def change(*findings, raised=None, withdrawn=(), closed=True, was_closed=False, received_ns=None, **fields):
    """By default, a run that closes and raises all its findings."""
    defaults = {"run_id": "run", "service": "shop", "version": "1", "agents": ["support"], "status": "finished"}
    result = RunResult(findings=list(findings), **defaults | fields)
    raised = findings if raised is None else raised
    return RunChange(result, received_ns or time.time_ns(), list(raised), list(withdrawn), closed, was_closed)
