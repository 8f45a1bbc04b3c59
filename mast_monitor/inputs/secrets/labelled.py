"""Secrets with no shape of their own, known by the name that they are given, in any syntax."""

import re
import string
from collections.abc import Iterator

from mast_monitor.inputs.secrets.names import Holds, what_it_holds
from mast_monitor.inputs.secrets.text import ESCAPED_LETTER, Secret, unescaped

_NAME_CHARACTERS = string.ascii_letters + string.digits + "_-."
_LONGEST_NAME = 80
_QUOTE = r"""(?:\\{0,15}+["'`])"""
_SPACE = r"(?:\s|\\{1,8}[nrt])"
_SIGN = r"(?:: ?[\w\[\]]{1,20} = |=>|:=|:(?!:)|=(?!=))"  # the first has a type before it
_VALUE_CHARACTER = rf"(?:[^\s;,\"'`\\]|{ESCAPED_LETTER})"
# From inside a name to where its value starts.
_LINK = re.compile(
    r"(?P<rest>[\w.-]{0,40}+)(?:"
    # {"name": "DB_PASSWORD", "value": …}, and the same in YAML and XML
    rf"(?P<pair>{_QUOTE}?,?(?:{_SPACE}|[+|]){{0,40}}+(?:{_QUOTE}|(?<=\s)|(?<=\\n))[Vv]alue{_QUOTE}? ?[:=] ?"
    rf"|</\w{{1,9}}>{_SPACE}{{0,40}}+<value>)"
    rf"|(?P<closed>{_QUOTE}\]?)?(?:\*\*)?(?P<assign> {{0,20}}+{_SIGN}(?:\*\*(?= ))? {{0,20}}+)"
    r"|(?P<element>(?: [\w:]{1,20}=[^<>]{1,200}+)?>)"
    rf"|(?P<apart>{_QUOTE}, ?|\((?={_QUOTE})| is:? | {{1,8}}+)"
    r")",
    re.ASCII,
)
_OPENING = re.compile(rf"(?:\[{_SPACE}{{0,40}}+|[bfr])?(?P<escapes>\\{{0,15}}+)(?P<quote>[\"'`])(?![,:}}\]\s])")
_BARE = re.compile(rf"(?:[^\s\"'`\\]|{ESCAPED_LETTER}){{1,4096}}+")
_ELEMENT = re.compile(rf"(?:[^<\"\\\n]|{ESCAPED_LETTER}){{1,4096}}+(?=<\\{{0,8}}/)")
_NUMBER = re.compile(r"[0-9]++(?![.eE])")
_SCHEME = re.compile(r"[A-Za-z][\w-]{1,30} (?=\S)")
_PARAMETER = re.compile(
    rf"[;,]? ?(?P<name>[\w.-]{{1,80}})=(?P<quote>{_QUOTE}(?![,:}}\]\s]))?"
    rf"(?P<value>{_VALUE_CHARACTER}{{0,4096}}+)(?(quote){_QUOTE}|)"
)
_COOKIE_SETTINGS = {"path", "domain", "expires", "max-age", "samesite"}

_STAND_IN = re.compile(
    r"[<{\[].*[>}\]][*+]?\Z|\$[{(]|\$[A-Z_][A-Z0-9_]*\Z|\$[a-z_]+\Z|\{[{\w]|%[s(]|%\w+%\Z"  # a variable or a field
    r"|(?:\W|[xX])+\Z|(?i:your)[_ -]|.{0,12}\.\.\.|#[0-9a-fA-F]{6}\Z|\d+(?:\.\d+){2}"  # a mask, a colour, a version
    r"|<\w+:\d|999\d{12}\Z"  # a pseudonym
)
_KEYWORDS = re.compile(
    r"true|false|null|none|nil|undefined|required|optional|string|bytes|bool|boolean|number|object|await|lambda|self"
    r"|default|value|include|omit|same-origin|enabled|disabled|bearer|basic|text|varchar.*",
    re.IGNORECASE,
)
_PATH = re.compile(r"(?:~|\.{0,2})(?:/[a-z_.][\w.-]{0,24})+/?")
_IDENTIFIER = re.compile(r"[*&@:!-]{0,2}(?:[A-Z]?[a-z]++[0-9]{0,3}+|[A-Z]{2,}+[0-9]{0,3}+|[_.]|->|::)++")
_CALL = re.compile(r"[(\[{]|(?P<callee>[\w.:]{1,200}+)[(\[<]")
_CALL_ENDS = re.compile(r"[^\n]{0,300}?(?:[)\]>](?![A-Za-z0-9])|[(\[,](?:\r?\n|\\+n|\Z))")
_LINE_ENDS = re.compile(r" *+(?:[\r\n#\"']|\\+[nr\"]|\Z)")
_SHORTEST = {Holds.PASSWORD: 4, Holds.TOKEN: 6, Holds.MAYBE: 20, Holds.AUTHORIZATION: 6, Holds.COOKIES: 8}


def after_name(text: str, inside: int) -> Iterator[Secret]:
    """What follows the name that the position `inside` is in."""
    link = _LINK.match(text, inside)
    if link is None:
        return
    floor = max(0, inside - _LONGEST_NAME)
    start = floor + len(text[floor:inside].rstrip(_NAME_CHARACTERS))
    before = text[max(0, start - 2) : start]
    if before.endswith("\\"):  # the name follows an escaped line break
        start, before = start + 1, "\n"
    name = text[start : link.end("rest")]
    holds = what_it_holds(name)
    if holds is None or (link["element"] and not before.endswith(("<", ":"))):
        return
    is_option = name.startswith("--")
    if link["apart"] and not is_option:
        if holds is Holds.MAYBE:
            return
        yield from (found for found in _value(text, link, name, before, holds) if looks_random(found.value))
    else:
        yield from _value(text, link, name, before, holds)


def _value(text: str, link: re.Match[str], name: str, before: str, holds: Holds) -> Iterator[Secret]:
    at = link.end()
    opening = _OPENING.match(text, at)
    is_json_value = bool(link["closed"]) and not opening
    if holds in (Holds.AUTHORIZATION, Holds.COOKIES) and not is_json_value:
        at = opening.end() if opening else at
        scheme = _SCHEME.match(text, at) if holds is Holds.AUTHORIZATION else None
        at = scheme.end() if scheme else at
        if (first := _PARAMETER.match(text, at)) and first["value"].strip("="):
            yield from _parameters(text, at)
        elif (bare := _BARE.match(text, at)) and not _is_prose(
            bare[0], text, bare.end(), is_quoted=bool(opening or scheme)
        ):
            yield from _checked(bare[0].rstrip(",;."), at, name, holds)
    elif opening:
        yield from _checked(_quoted(text, opening), opening.end(), name, holds)
    elif is_json_value or (link["pair"] or "").rstrip().endswith('":'):
        if number := _NUMBER.match(text, at):
            yield from (found._replace(kind="number") for found in _checked(number[0], at, name, holds))
    elif link[0].endswith(">") and not link["assign"]:
        if element := _ELEMENT.match(text, at):
            yield from _checked(element[0], at, name, holds)
    elif bare := _BARE.match(text, at):
        value = _trimmed(bare[0], before)
        if not _is_code(value, text, link, name, before):
            yield from _checked(value, at, name, holds)


def _quoted(text: str, opening: re.Match[str]) -> str:
    """Up to the closing quote. One that is escaped once more than the opening is part of the value."""
    inner_quote = 2 * len(opening["escapes"]) + 1
    pattern = rf"(?:[^\"{opening['quote']}\\\n]|\\{{{inner_quote}}}\"|{ESCAPED_LETTER}|\\++[^\"'nru\n]){{0,4096}}+"
    found = re.compile(pattern).match(text, opening.end())
    return found[0] if found else ""


def _trimmed(value: str, before: str) -> str:
    """Without what the syntax around it adds: the next parameter, a comma, a closing bracket."""
    value = re.split(r"[&#]" if before.endswith(("?", "&")) else r"[;,&][\w -]{1,30}=(?!=|\Z)|</|&&", value)[0]
    if before.endswith(";"):
        value = value.partition(";")[0]
    value = value.rstrip(",;.:")
    return value if "(" in value or "[" in value or "{" in value else value.rstrip(")]},;")


def _is_code(value: str, text: str, link: re.Match[str], name: str, before: str) -> bool:
    """Whether a value without quotes is an expression, a type or the next word of a sentence."""
    end, joint = link.end() + len(value), link["assign"] or ""
    is_argument = text.startswith((",", ")"), end) or before.endswith(("(", ", "))
    is_setting = not joint or (
        joint == "=" and not is_argument and (name[0] == "-" or name.isupper() or before[-1:] in "?&;")
    )
    if " " in joint and (value.startswith(("_", "(", "*(")) or text.startswith((" |", " ="), end)):
        return True
    if (call := _CALL.match(value)) and _CALL_ENDS.match(text, link.end() + call.end() - 1):
        callee = call["callee"]
        return not callee or (bool(_IDENTIFIER.fullmatch(callee)) and not (is_setting and callee.isalpha()))
    if link["apart"] and (value.startswith("-") or (value.isupper() and _IDENTIFIER.fullmatch(value))):
        return True
    if is_setting or not _IDENTIFIER.fullmatch(value):
        return False
    if is_argument or re.search(r"\w[_.]+[A-Za-z]|^[_*&]|->|::", value):
        return True
    if any(map(str.isdigit, value)):
        return False
    if re.search("pass|pwd|secret|token|key|cred|auth", value, re.IGNORECASE) and not name.isupper():
        return True
    is_statement = " =" in joint and (before.endswith((" ", "\t")) or name.startswith(("self.", "this.")))
    return is_statement or (joint != "=" and not _LINE_ENDS.match(text, end))


def _is_prose(word: str, text: str, end: int, *, is_quoted: bool) -> bool:
    if not is_quoted and (_CALL.match(word) or _IDENTIFIER.fullmatch(word.rstrip(",;.:)"))):
        return True
    return (
        bool(_IDENTIFIER.fullmatch(word.rstrip(",;.:)")))
        and word[-1:] != "="
        and len(word) < 16
        and not _LINE_ENDS.match(text, end)
    )


def _parameters(text: str, at: int) -> Iterator[Secret]:
    """A list of cookies, or of an authorization scheme's parameters."""
    while (found := _PARAMETER.match(text, at)) and found["value"].strip("="):
        if found["name"].lower() not in _COOKIE_SETTINGS:
            yield from _checked(found["value"], found.start("value"), found["name"], Holds.TOKEN)
        at = found.end()


def _checked(written: str, at: int, name: str, holds: Holds) -> Iterator[Secret]:
    value = unescaped(written)
    if len(value) < _SHORTEST[holds] or is_stand_in(value) or _KEYWORDS.fullmatch(value) or _PATH.fullmatch(value):
        return
    letters = re.sub(r"[\W_]", "", value).lower()
    repeats_name = letters == re.sub(r"[\W_]", "", name).lower()
    is_sentence = " " in value and (holds is not Holds.PASSWORD or "pass" in letters or not value[-1].isalnum())
    is_name = what_it_holds(value[:_LONGEST_NAME]) and re.fullmatch(
        r"[A-Z]+(?:_[A-Z]+)+|[A-Za-z]+[_.-][A-Za-z]+|[Xx]-[A-Za-z-]+", value
    )
    if (
        repeats_name
        or is_sentence
        or (is_name and holds is not Holds.PASSWORD)
        or value.startswith(("http://", "https://"))
    ):
        return
    if holds is not Holds.MAYBE or (looks_random(value) and re.fullmatch(r"[\w+/=%-]+", value)):
        yield Secret(at, at + len(written), "key", value)


def is_stand_in(value: str) -> bool:
    """A variable, a template's field, a mask, or a pseudonym."""
    return _STAND_IN.match(value) is not None


def looks_random(value: str) -> bool:
    is_mixed = any(map(str.isdigit, value)) and any(map(str.isalpha, value))
    return is_mixed and len(value) >= 6 and not re.search(r"[a-z]{3}[_./-][a-z]{3}|\s|^\d+-?[a-z]+$", value)
