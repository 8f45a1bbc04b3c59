"""Traces agent programs for mast-monitor. See docs/tracer.md."""

from mast_tracer.api import agent, current_run, message, run, tool_call
from mast_tracer.findings import Finding, RunStopped
from mast_tracer.lifecycle import flush, init, shutdown

__all__ = ["Finding", "RunStopped", "agent", "current_run", "flush", "init", "message", "run", "shutdown", "tool_call"]
