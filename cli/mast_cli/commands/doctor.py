"""`mast-monitor doctor`."""

from typing import TYPE_CHECKING, Annotated

import msgspec
import typer
from rich.text import Text

from mast_cli.options import AsJson
from mast_cli.terminal import counted, indented, json_line, plain, show, write
from mast_monitor.common.errors import UserError

if TYPE_CHECKING:
    from mast_collector.triage.services import ServiceReport


def doctor(
    endpoint: Annotated[str, typer.Option(help="The collector.")] = "http://127.0.0.1:4318",
    as_json: AsJson = False,
) -> None:
    """Say what each service sends, which detectors lack content, and which setting would fix that."""
    from mast_cli.client import CollectorClient
    from mast_collector.triage.services import ServiceReport

    collector = CollectorClient(endpoint)
    try:
        answer = msgspec.json.decode(collector.get("/api/v1/services") or b"", type=dict[str, list[ServiceReport]])
    except msgspec.DecodeError:
        raise UserError(f"{collector.url} answers, but not as a mast-monitor collector does") from None
    if as_json:
        write(json_line(answer))
    elif reports := answer.get("services"):
        for report in reports:
            _show(report)
    else:
        show(
            f"The collector at {collector.url} is up, and no span has arrived yet.",
            "Call mast_tracer.init() in your program or, if it is instrumented already, set",
            f"  OTEL_EXPORTER_OTLP_ENDPOINT={collector.url} OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf",
        )


def _show(report: "ServiceReport") -> None:
    lines = [Text(f"{counted(report.spans, 'span')}, the last at {report.last_seen}")]
    if report.recent_runs:
        work = f"{counted(report.steps, 'step')}, {counted(report.tool_calls, 'tool call')}"
        lines.append(Text(f"In the latest {counted(report.recent_runs, 'run')}: {work}"))
    elif not report.unchecked:
        lines.append(Text("Its spans are part of other services' runs."))
    for title, names in (("Dialects", report.dialects), ("Frameworks", report.frameworks), ("Agents", report.agents)):
        if names:
            lines.append(Text(f"{title}: {plain(', '.join(names))}"))
    if report.abandoned:
        never_ended = f"No root span came for {counted(report.abandoned, 'run')}"
        lines.append(Text(f"{never_ended}: it hung, was killed, or exports its root elsewhere.", "yellow"))
    for gap in report.unchecked:
        where = f" in {counted(gap.runs, 'run')}" if gap.runs else ""
        lines.append(Text(f"Missing{where}: {plain(gap.missing)}", "yellow"))
        lines.append(Text(f"  Blind detectors: {plain(', '.join(gap.detectors))}"))
        lines.append(Text.assemble(("  Fix: ", "green"), plain(gap.fix)))
    if report.recent_runs and not report.unchecked:
        lines.append(Text("Every detector has what it needs.", "green"))
    show(Text(plain(report.service), "bold cyan"), *map(indented, lines), "")


def register(app: typer.Typer) -> None:
    app.command()(doctor)
