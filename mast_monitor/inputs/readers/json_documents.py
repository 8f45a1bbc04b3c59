"""The JSON values in a file, be they one a line or pretty-printed. A bad one costs only itself."""

import json
import re
from collections.abc import Iterator
from typing import Any

from mast_monitor.inputs.readers.source import MAX_RECORD_BYTES, TOO_LARGE, ShapeError, Source

_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_ESCAPE = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE)

Line = tuple[int, str]


class BadJsonError(ShapeError):
    def __init__(self, cause: str, line: int = 1) -> None:
        super().__init__(cause)
        self.line = line


def parse(text: str) -> Any:
    if _SURROGATE.search(text):  # JSON can spell half an emoji, which no output can hold
        text = _ESCAPE.sub(lambda escape: r"\ufffd" if escape[1] else escape[0], text)
    try:
        return json.loads(text, strict=False)
    except RecursionError:
        raise BadJsonError("the JSON is nested too deeply") from None
    except json.JSONDecodeError as error:
        if error.pos >= len(text) or error.msg.startswith("Unterminated"):
            raise BadJsonError("the JSON is cut off", text.count("\n") + 1) from None
        raise BadJsonError(f"not JSON: {error.msg.removesuffix(' at')} at column {error.colno}", error.lineno) from None
    except ValueError:
        raise BadJsonError("the JSON holds a number with too many digits") from None


def documents(source: Source) -> Iterator[tuple[int, Any]]:
    """Each value, with the line at which it starts."""
    pending: list[Line] = []  # the lines since the last whole value
    size = 0
    for number, raw in source.lines():
        if not (text := raw.lstrip("\ufeff").rstrip()):  # files joined with `cat` keep their byte-order marks
            continue
        if pending and _starts_anew(pending[-1][1], text):
            yield from _gathered(pending, source)
            pending, size = [], 0
        if not pending:
            try:
                yield number, parse(text)
                continue
            except BadJsonError:
                pass
        pending.append((number, text))
        if (size := size + len(text)) > MAX_RECORD_BYTES:
            source.problem(pending[0][0], f"{TOO_LARGE}; the rest of the file is not read")
            return
    if pending:
        yield from _gathered(pending, source)


def _starts_anew(before: str, text: str) -> bool:
    """Inside one JSON value, an object or a list can follow only `[,:`, and be followed only by `,]}`."""
    return (text[0] in "{[" and before[-1] not in "[,:") or (before in ("}", "]") and text.lstrip()[0] not in ",]}")


def _gathered(lines: list[Line], source: Source) -> Iterator[tuple[int, Any]]:
    try:
        yield lines[0][0], parse("\n".join(text for _, text in lines))
    except BadJsonError as error:
        if len(lines[0][1].strip()) == 1 < len(lines) or any(text[0] in ' \t"]}' for _, text in lines[1:]):
            source.problem(lines[error.line - 1][0], str(error))
        else:
            yield from _one_by_one(lines, source)


def _one_by_one(lines: list[Line], source: Source) -> Iterator[tuple[int, Any]]:
    for number, text in lines:
        try:
            yield number, parse(text)
        except BadJsonError as error:
            source.problem(number, str(error))
