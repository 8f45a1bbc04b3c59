"""Small runs for detector tests, written as a list of turns."""

import itertools
import json
from dataclasses import replace

from mast_monitor.detectors.settings import DetectorSettings
from mast_monitor.engine.analysis import Engine
from mast_monitor.steps import Message, Run, ToolCall, Transcript

_ids = itertools.count()


def user(text, **fields):
    return Message("user", text, **fields)


def say(agent, text, to=None, **fields):
    return Message("assistant", text, agent, to, **fields)


def call(agent, tool, arguments=None, text=""):
    arguments = json.dumps(arguments or {}, ensure_ascii=False)
    return Message("assistant", text, agent, calls=(ToolCall(tool, arguments, f"call-{next(_ids)}"),))


def use(agent, tool, arguments, result, text="", **fields):
    """A call and its result."""
    request = call(agent, tool, arguments, text)
    return [request, Message("tool", result, call_id=request.calls[0].id, **fields)]


def flat(turns):
    return [message for turn in turns for message in ([turn] if isinstance(turn, Message) else flat(turn))]


def changed(turns, **fields):
    return [replace(message, **fields) for message in flat(turns)]


def _raise(detector):
    raise AssertionError(f"{detector} raised")


def analyse(*turns, end=None, settings=None, **run):
    """The result of a finished run, in which no detector failed and every quote is verbatim."""
    engine = Engine(DetectorSettings(**settings or {}), _raise)
    analysis = engine.analyse(Transcript(Run("run", **run), flat(turns), end))
    result = analysis.result()
    for finding in result.findings:
        assert finding.evidence
        assert finding.agent == analysis.steps[finding.step].agent
        for evidence in finding.evidence:
            step = analysis.steps[evidence.step]
            texts = [step.text or "", *(text for each in step.calls for text in (each.name, each.arguments or ""))]
            assert evidence.step <= finding.raised_at
            assert any(evidence.quote in text for text in texts)
    return result


def alarms(*turns, **options):
    return sorted(finding.mode for finding in analyse(*turns, **options).alarms)


def table(cases):
    """Arguments for `parametrize` from a dict of named runs."""
    return {"argnames": "turns", "argvalues": list(cases.values()), "ids": list(cases)}
