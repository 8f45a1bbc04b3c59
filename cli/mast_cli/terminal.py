"""What the commands share to write to a terminal. A run's text is untrusted: it reaches the screen through `plain`."""

import io
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.progress import BarColumn, DownloadColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.text import Text

from mast_monitor.common.errors import UserError
from mast_monitor.findings import Finding

SEVERITY_STYLES = {"info": "cyan", "warning": "bold yellow", "critical": "bold red"}

_CONTROLS = re.compile("[\0-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_LEFT_RAW_BY_JSON = re.compile("[\x7f-\x9f\u2028\u2029]")
_SECONDS_BEFORE_PROGRESS = 1.0
_QUOTES_SHOWN = 4
_FILE_WIDTH = 120


def plain(text: str, limit: int = 400) -> str:
    """One line of at most `limit` characters, with nothing in it that a terminal would obey."""
    line = _CONTROLS.sub("\ufffd", " ".join(text[: limit * 20].split()))
    return line if len(line) <= limit else line[: limit - 1] + "…"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def write(text: str) -> None:
    """To standard output, at once. A closed pipe is left to Typer, which ends the command quietly."""
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        sys.stdout = io.StringIO()  # or Python tries again at exit
        raise UserError(f"can't write the output: {error.strerror}") from error


def json_line(value: Any) -> str:
    """Without the characters that some readers take for a line's end."""
    return _LEFT_RAW_BY_JSON.sub(lambda raw: f"\\u{ord(raw[0]):04x}", msgspec.json.encode(value).decode()) + "\n"


def use_utf8() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")


def show(*parts: RenderableType) -> None:
    """Strings are printed as they are, never as markup."""
    screen = Console()
    width = screen.width if sys.stdout.isatty() else _FILE_WIDTH
    write(_rendered(parts, width=width, color_system=screen.color_system))


def rendered(*parts: RenderableType) -> str:
    """Without colours."""
    return _rendered(parts, width=_FILE_WIDTH, color_system=None)


def _rendered(parts: tuple[RenderableType, ...], **options: Any) -> str:
    text = io.StringIO()
    Console(file=text, markup=False, emoji=False, highlight=False, **options).print(Group(*parts))
    return "".join(line.rstrip() + "\n" for line in text.getvalue().splitlines())


def note(message: str) -> None:
    sys.stderr.write(f"mast-monitor: {plain(message, 1000)}\n")


def indented(part: RenderableType, by: int = 2) -> Padding:
    return Padding(part, (0, 0, 0, by), expand=False)


def finding_title(finding: Finding, mark: str = "") -> Text:
    steps = f"step {finding.step}" + (
        f", known at step {finding.raised_at}" if finding.raised_at > finding.step else ""
    )
    return Text.assemble(
        (f"{mark} " if mark else "", "bold magenta"),
        (finding.severity.upper(), SEVERITY_STYLES[finding.severity]),
        (f" {plain(finding.mode)} {plain(finding.name)}", "bold"),
        f": {plain(finding.agent, 80)}, {steps}",
        (" (judge)" if finding.source == "judge" else "", "dim"),
        (f" ({finding.opinion.outcome} by the judge)" if finding.opinion else "", "dim"),
    )


def finding_in_full(finding: Finding, mark: str = "") -> Group:
    lines: list[RenderableType] = [Text(plain(finding.summary))]
    earlier = [(f"{plain(each.run_id, 40)}, ", each) for each in finding.earlier_evidence[-_QUOTES_SHOWN:]]
    for turn, evidence in (*earlier, *(("", each) for each in finding.evidence[:_QUOTES_SHOWN])):
        quote = plain(evidence.quote, 200) or "(empty)"
        lines.append(indented(Text.assemble((f"{turn}step {evidence.step} │ ", "dim"), (quote, "italic"))))
    if finding.opinion:
        lines.append(Text.assemble(("Judge: ", "bold"), plain(finding.opinion.reason)))
    lines.append(Text.assemble(("Remedy: ", "green"), plain(finding.remedy)))
    return Group(finding_title(finding, mark), indented(Group(*lines)))


@contextmanager
def progress(title: str, total: int | None, *, of_bytes: bool = False) -> Iterator[Callable[[int], None]]:
    """Gives the function that advances a bar. The bar shows on standard error, in a terminal, once the work is long."""
    bar = Progress(
        TextColumn(title),
        BarColumn(),
        DownloadColumn() if of_bytes else MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not sys.stderr.isatty(),
    )
    task = bar.add_task(title, total=total)
    shows_at = time.monotonic() + _SECONDS_BEFORE_PROGRESS

    def advance(amount: int) -> None:
        bar.advance(task, amount)
        if not bar.live.is_started and time.monotonic() > shows_at:
            bar.start()

    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()
