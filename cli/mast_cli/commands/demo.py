"""`mast-monitor demo`."""

import signal
import sys
import time
from contextlib import nullcontext, suppress
from typing import Annotated

import typer


def demo(
    port: Annotated[int | None, typer.Option(min=0, max=65535, show_default="4318, or any free one")] = None,
    to: Annotated[str | None, typer.Option(help="A running collector, to use in place of a throwaway one.")] = None,
) -> None:
    """Watch scripted teams loop, start over and stop early, and see each failure flagged."""
    from mast_cli.client import CollectorClient
    from mast_cli.demo.collector import throwaway_collector
    from mast_cli.demo.show import play_all
    from mast_cli.terminal import show

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the collector ends with the demo
    with nullcontext(CollectorClient(to)) if to else throwaway_collector(port) as collector:
        show(
            "The agents in this demo are scripted, and no model is called.",
            f"The tracer, OTLP and the collector at {collector.url} are real.",
        )
        play_all(collector)
        if not to and sys.stdin.isatty() and sys.stdout.isatty():
            show("", f"Look around at {collector.url}, or at its /metrics. Ctrl+C ends the demo and removes its data.")
            with suppress(KeyboardInterrupt):
                while True:
                    time.sleep(3600)


def register(app: typer.Typer) -> None:
    app.command()(demo)
