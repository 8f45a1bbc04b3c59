"""Action: whether a step reads, changes, runs, checks, waits, hands over or finishes."""

import re
from collections.abc import Iterator

import msgspec

from mast_monitor.meaning.actions.commands import verb_of_code, verb_of_command, verb_of_operation
from mast_monitor.meaning.actions.names import parts, verb_of_description, verb_of_name
from mast_monitor.meaning.actions.written import Written
from mast_monitor.meaning.text import SCAN_LIMIT, whole
from mast_monitor.steps import Action, Step, ToolCall, Verb

_COMMAND_KEYS = ("command", "cmd", "keystrokes", "script")
_OPERATION_KEYS = ("method", "action", "operation", "sql")
_RUNS_CODE = frozenset({"python", "ipython", "interpreter", "repl"})
_RUNS_COMMANDS = frozenset({"bash", "shell", "sh", "terminal"})
_RUNS_QUERIES = frozenset({"sql", "db", "database", "graphql"})
_DEPTH = 6
_COMMENT = re.compile(r"(?:^|\s)(?:#|//) (.+)")
_ANSWER = re.compile(r"(?:final_answer\((?:answer=)?(?=[\"'\d])|final answer:)(.*)", re.IGNORECASE)
_FAILED_STATUS = re.compile(
    r'"(?:status|result|outcome)":"(?:fail|error|blocked|incomplete|unable|abort)|"(?:success|task_completed)":"?false'
)


def action_of(step: Step, call: ToolCall) -> Action:
    request = whole(call.arguments, step.truncated)
    verb = verb_of_name(call.name) or verb_of_description(call.description) or "run"
    if request and not step.opaque:
        verb, request = _by_arguments(call.name, verb, request)
    quote = call.arguments if call.arguments and len(call.arguments) > 2 and not step.opaque else call.name
    return Action(call.name, verb, request, step.index, step.agent, step.span_id, quote)


def written_action(step: Step, written: Written) -> Action:
    request = None if step.truncated else written.request
    return Action(written.tool, written.verb, request, step.index, step.agent, step.span_id, written.request)


def _by_arguments(tool: str, verb: Verb, arguments: str) -> tuple[Verb, str]:
    """Also the request, spelled one way whatever its spacing and the order of its keys."""
    fields = _parsed(arguments)
    if not isinstance(fields, dict):
        return _by_program(tool, verb, fields if isinstance(fields, str) else arguments), arguments
    request = msgspec.json.encode(fields, order="sorted").decode()
    if verb in ("finish", "hand over", "note"):
        return verb, request
    if command := next((fields[key] for key in _COMMAND_KEYS if key in fields), None):
        line = " ".join(map(str, command)).removeprefix("bash -lc ") if isinstance(command, list) else str(command)
        if " " not in line and len(fields) > 1 and _RUNS_COMMANDS.isdisjoint(parts(tool)):
            return verb_of_operation(line) or verb, request
        # What else a shell tool takes, such as a timeout or a description, does not change the command.
        return ("check" if verb == "check" else verb_of_command(line)), line
    if verb == "run" and isinstance(code := fields.get("code"), str):
        return verb_of_code(code), code
    nested = fields.get("request")
    keys = _OPERATION_KEYS if _RUNS_QUERIES.isdisjoint(parts(tool)) else (*_OPERATION_KEYS, "query")
    for key in keys if verb in ("run", "read") else ():
        if isinstance(operation := (nested if isinstance(nested, dict) else fields).get(key), str):
            return verb_of_operation(operation) or verb, request
    return verb, request


def _by_program(tool: str, verb: Verb, program: str) -> Verb:
    if not _RUNS_CODE.isdisjoint(parts(tool)):
        return verb_of_code(program)
    return verb if _RUNS_COMMANDS.isdisjoint(parts(tool)) else verb_of_command(program)


def _parsed(arguments: str) -> object:
    try:
        return msgspec.json.decode(arguments) if len(arguments) <= 4 * SCAN_LIMIT else arguments
    except (ValueError, RecursionError):
        return arguments


def values_of(request: str) -> str:
    """A request without the names of its arguments, which all calls of a tool share."""
    return "\n".join(_leaves(_parsed(request), _DEPTH)) if request[:1] == "{" else request


def comments_in(code: str) -> str:
    return "\n".join(_COMMENT.findall(code, 0, SCAN_LIMIT))


def final_answer(step: Step) -> str:
    """What a step gives as the run's answer, apart from its reasoning."""
    request = next((each.request or "" for each in step.actions if each.verb == "finish"), "")
    found = _ANSWER.search(request or step.legible[-SCAN_LIMIT:])
    return found[1] if found else values_of(request) if request[:1] == "{" else ""


def reports_defeat(action: Action) -> bool:
    """For a call that ends the run."""
    return bool(_FAILED_STATUS.search(action.request or ""))


def is_blank(answer: str) -> bool:
    """Whether a structured answer has fields, and no value in any."""
    fields = _parsed(answer.strip().removeprefix("```json").strip("`"))
    return isinstance(fields, dict) and bool(fields) and all(value in (None, "") for value in fields.values())


def _leaves(value: object, depth: int) -> Iterator[str]:
    if depth and isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _leaves(each, depth - 1)
    else:
        yield str(value)
