"""Secrets that are known by their place: in a URL, or among a program's arguments."""

import re
from collections.abc import Iterator

from mast_monitor.inputs.secrets.labelled import is_stand_in
from mast_monitor.inputs.secrets.text import ESCAPED_LETTER, Secret, unescaped

_CHARACTER = rf"(?:[^\s\"'`\\]|{ESCAPED_LETTER})"
_ARGUMENT = rf"(?:\\{{0,15}}+[\"'](?![,:}}\]]))?(?P<secret>{_CHARACTER}{{3,200}}+)"
_OTHER_ARGUMENTS = r"[^\n|;]{0,200}?"
_USER = rf"[ =]?(?:\\{{0,15}}+[\"'])?[\w.@+-]{{0,80}}+:(?P<secret>(?!\d{{1,5}}\b|//){_CHARACTER}{{3,200}}+)"

# By the lower-case text that comes first, the pattern for the rest.
_PLACES = {
    "://": (
        r"(?:[^\s:/@\"'`\\\[]{0,64}+:(?!\d{1,5}[/?])"
        rf"|(?=[A-Za-z0-9_-]{{20,200}}+@))(?P<secret>(?:(?![/,]){_CHARACTER}){{1,200}}|{_CHARACTER}{{1,200}}?)@(?=[\w\[{{$])"
    ),
    "bearer ": r"(?P<secret>(?=[A-Za-z_.-]{0,200}[0-9])[\w+/=~-][\w+/=~.-]{15,}+(?<!\.)|[A-Za-z]{24,}+)",
    " -u": _USER,
    " --user": _USER,
    " --proxy-user": _USER,
    "mysql": rf"{_OTHER_ARGUMENTS} -p{_ARGUMENT}",
    "sshpass -p": rf" ?{_ARGUMENT}",
    " login ": rf"(?:{_OTHER_ARGUMENTS} )?-p {_ARGUMENT}",
    "redis-cli": rf"{_OTHER_ARGUMENTS} -a {_ARGUMENT}",
    "identified by ": rf"(?=\\{{0,15}}[\"']){_ARGUMENT}",
    "with password ": rf"(?=\\{{0,15}}'){_ARGUMENT}",
    "hooks.slack.com/services/": r"(?P<secret>[A-Za-z0-9/]{20,}+)",
    "discord.com/api/webhooks/": r"(?P<secret>[\w/-]{20,}+)",
}
OPENINGS = tuple(_PLACES)
_PATTERNS = {opening: re.compile(rest) for opening, rest in _PLACES.items()}


def after_opening(text: str, opening: str, at: int) -> Iterator[Secret]:
    found = _PATTERNS[opening].match(text, at)
    if found and not is_stand_in(value := unescaped(found["secret"])):
        yield Secret(*found.span("secret"), "key", value)
