"""A saved run, as a regression test hands it to the team's agent: its task, and tools that answer as they did then."""

import functools
import inspect
import json
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from mast_monitor.findings import SEVERITIES, Finding, Severity

_PLAIN = (str, int, float, list, dict, type(None))


class RecordedToolError(Exception):
    """The recorded call was marked as failed, as it is when a tool raises."""


class _ToolResult(Struct, forbid_unknown_fields=True):
    tool: str
    arguments: Any  # None: not captured, so it answers any call of the tool
    result: Any
    raised: bool = False
    truncated: bool = False


class _Failure(Struct, forbid_unknown_fields=True):
    mode: str
    detector: str
    severity: Severity


def _not_recorded(tool: str, _arguments: Any) -> Any:
    return f"Error: {tool} has no recorded result for these arguments"


class Recording:
    """Saved files call this with keywords, so a parameter can be added but never renamed."""

    def __init__(
        self,
        *,
        run_id: str,
        task: str,
        later_turns: Iterable[str] = (),
        findings: Iterable[Mapping[str, str]] = (),
        tool_results: Iterable[Mapping[str, Any]] = (),
    ) -> None:
        self.run_id, self.task, self.later_turns = run_id, task, list(later_turns)
        self.otherwise: Callable[[str, Any], Any] = _not_recorded
        self._failures = msgspec.convert(list(findings), list[_Failure])
        self._results: defaultdict[tuple[str, str | None], deque[_ToolResult]] = defaultdict(deque)
        self._keys: defaultdict[str, set[frozenset[str]]] = defaultdict(set)  # that each tool was called with
        for one in msgspec.convert(list(tool_results), list[_ToolResult]):
            self._results[one.tool, None if one.arguments is None else _canonical(one.arguments)].append(one)
            if isinstance(arguments := _parsed(one.arguments), dict):
                self._keys[one.tool].add(frozenset(arguments))
        self.tools = {tool: self._named(tool) for tool, _ in self._results}
        self._unanswered: list[str] = []
        self._was_used = False

    def call(self, tool: str, arguments: Any = None) -> Any:
        """Equal calls get their results in the recorded order, and then the last one again."""
        arguments = {} if arguments is None else arguments
        return self._answer(tool, arguments, [arguments])

    def stand_in(self, function: Callable[..., Any], name: str | None = None) -> Callable[..., Any]:
        """With the function's name, signature and docstring, from which frameworks describe a tool to the model."""
        signature, tool = inspect.signature(function), name or function.__name__
        defaults = {key: parameter.default for key, parameter in signature.parameters.items()}

        def answer(*args: Any, **kwargs: Any) -> Any:
            given = signature.bind_partial(*args).arguments | kwargs
            # A framework may add a context of its own, and fill in the defaults that the model left out.
            plain = {key: value for key, value in given.items() if isinstance(value, _PLAIN)}
            chosen = {key for key, value in plain.items() if value != defaults.get(key, inspect.Parameter.empty)}
            fitting = sorted(
                (keys for keys in self._keys[tool] if chosen <= keys <= given.keys()), key=len, reverse=True
            )
            return self._answer(tool, given, [{key: given[key] for key in keys} for keys in fitting])

        async def answer_when_awaited(*args: Any, **kwargs: Any) -> Any:
            return answer(*args, **kwargs)

        return functools.wraps(function)(answer_when_awaited if inspect.iscoroutinefunction(function) else answer)

    def recurs_in(self, finding: Finding) -> bool:
        return any(
            (finding.mode, finding.detector) == (failure.mode, failure.detector)
            and SEVERITIES.index(finding.severity) >= SEVERITIES.index(failure.severity)
            for failure in self._failures
        )

    def doubt(self) -> str | None:
        """Why the test may not have met what the saved run met."""
        if self._unanswered and self.otherwise is _not_recorded:
            return f"The recording has no result for {self._unanswered[0][:200]}, so the agent got an error."
        if self._results and not self._was_used:
            return "The agent asked for none of the recorded results. Does it get the recording's tools?"
        return None

    def _named(self, tool: str) -> Callable[..., Any]:
        def answer(**arguments: Any) -> Any:
            return self.call(tool, arguments)

        answer.__name__ = tool
        return answer

    def _answer(self, tool: str, arguments: Any, spellings: list[Any]) -> Any:
        keys = [*map(_canonical, spellings), None]
        if not (results := next(filter(None, (self._results.get((tool, key)) for key in keys)), None)):
            self._unanswered.append(f"{tool} {arguments}")
            return self.otherwise(tool, arguments)
        self._was_used = True
        recorded = results.popleft() if len(results) > 1 else results[0]
        if recorded.raised:
            raise RecordedToolError(recorded.result)
        return recorded.result


def _parsed(arguments: Any) -> Any:
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            return json.loads(arguments or "{}")
    return arguments


def _canonical(arguments: Any) -> str:
    """The same for JSON text and its value, whatever the spacing and the order of keys."""
    return json.dumps(_parsed(arguments), sort_keys=True, ensure_ascii=False, default=_as_json)


def _as_json(value: object) -> Any:
    """Frameworks make models, dates and enums of what the model wrote."""
    return (
        value.model_dump(exclude_unset=True)
        if isinstance(value, BaseModel)
        else to_jsonable_python(value, fallback=str)
    )
