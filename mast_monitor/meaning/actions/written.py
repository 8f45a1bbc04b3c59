"""Commands and calls that stand in a message's text, and the output that comes back as the next message."""

import re
from typing import NamedTuple

from mast_monitor.meaning.actions.commands import verb_of_code, verb_of_command
from mast_monitor.meaning.actions.names import verb_of_name
from mast_monitor.steps import Verb

CODE = "code"  # stands for the tool, where something runs the code in a message
_TAIL = 8000
_SHELLS = ("", "bash", "sh", "shell", "console", "zsh", "powershell")
_CALL_FORMATS = tuple(
    re.compile(pattern, re.MULTILINE | re.DOTALL)
    for pattern in (
        r"^Action:[ \t]*(?P<tool>[\w.-]+(?: [\w'.-]+){0,8})\s*\nAction Input:.*",
        r"<(?:function=|invoke name=\"|tool_name>)(?P<tool>[\w.-]+).*",
        r"\bto=functions\.(?P<tool>\w+).*",
        r"(?:<tool_call>|\[TOOL_CALLS\]|<\|python_tag\|>|```tool_(?:code|call)|<tool_code>)\W*"
        r"(?:(?:name|tool|print|default_api)\W+)*(?P<tool>\w+).*",
        r"\{\s*\"(?:name|tool|tool_name|function|action)\":\s*\"(?P<tool>[\w.-]+)\",\s*"
        r"\"(?:arguments|parameters|args|params|input|action_input)\":\s*[{\"].*",
    )
)
_HINT = re.compile(
    r"Action Input:|<(?:func|invoke|tool_|\|py)|to=func|TOOL_CALLS|```tool_|\"(?:arg|param|input|action_)"
)
_BARE_CALL = re.compile(r"\[?(?:functions\.)?(?P<tool>[a-z]+(?:_[a-z]+)+)\((?:\w+ ?=|\{).*\)\]?")
_TAGGED_CODE = re.compile(
    r"<(?P<tag>(?:execute_)?(?:code|i?python|(?P<shell>bash|shell|command))|execute)>(?P<code>.*)</(?P=tag)>\Z",
    re.DOTALL,
)
_OUTPUT = re.compile(
    r"\s*(?:<[a-z_]{3,}[> ]|\[\w[^\]\n]{0,80}\]"
    r"|(?:\w+ ){0,2}(?:observation|output|result|logs|stdout|code)\b[^:\n]{0,60}:"
    r"|error:|Traceback \(|diff --git|[\w.]+Error\b|\{\s*\")",
    re.IGNORECASE,
)
_OBSERVATION = re.compile(r"\W{0,3}(?:observation|tool[ _](?:output|result|response))\W{0,2}[:>]", re.IGNORECASE)
_ACTION_FIELD = re.compile(r'"(?:actions?|commands?|tool)":\W{1,40}(?:name\W+)?(?P<tool>\w+).*', re.DOTALL)
_ELEMENT = re.compile(r"<(?P<tool>[a-z]+_[a-z_]+)>.*</(?P=tool)>\Z", re.DOTALL)


class Written(NamedTuple):
    tool: str
    verb: Verb
    request: str


def written_in(text: str) -> Written | None:
    tail = text[-_TAIL:].rstrip()
    if _HINT.search(tail):
        for call_format in _CALL_FORMATS:
            if found := call_format.search(tail):
                return _call_of(found)
    if tail.endswith((")", "]")) and (found := _BARE_CALL.fullmatch(tail.rpartition("\n")[2])):
        return _call_of(found)
    if tagged := tail.endswith(">") and _TAGGED_CODE.search(tail):
        code = tagged["code"].strip().removeprefix("<command>").partition("</command>")[0]
        return Written(CODE, verb_of_command(code) if tagged["shell"] else verb_of_code(code), code)
    if "```" not in text:
        return None
    blocks = [block.partition("\n") for block in text.split("```")[1::2]]
    for language, _, code in reversed(blocks):
        if language.strip().lower() in ("python", "py"):
            return Written(CODE, verb_of_code(code), code.strip())
        if language.strip().lower() in _SHELLS:
            return Written(CODE, verb_of_command(code), code.strip())
    return None


def answered_in(text: str, reply: str) -> Written | None:
    """The action in a message of no known format, where the reply shows that a program has carried it out."""
    tail = text[-_TAIL:].rstrip(" \n`")
    is_json = tail.endswith("}") and tail.startswith(("{", "```json"))
    found = _ACTION_FIELD.search(tail) if is_json else _ELEMENT.search(tail) if tail.endswith(">") else None
    if found and looks_like_output(reply):
        return _call_of(found)
    return Written(CODE, "run", tail.rpartition("\n")[2]) if tail and _OBSERVATION.match(reply) else None


def _call_of(found: re.Match[str]) -> Written:
    return Written(found["tool"], verb_of_name(found["tool"]) or "run", found[0])


def looks_like_output(text: str) -> bool:
    return bool(_OUTPUT.match(text[:200]) or _OBSERVATION.match(text))
