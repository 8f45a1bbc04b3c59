"""`mast-monitor serve`."""

import logging
import signal
import sys
from pathlib import Path
from typing import Annotated, Any

import typer


def serve(
    host: Annotated[str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")] = None,
    port: Annotated[int | None, typer.Option(help="OTLP/HTTP, the API and the pages.", show_default="4318")] = None,
    grpc_port: Annotated[int | None, typer.Option(help="OTLP/gRPC; 0 turns it off.", show_default="4317")] = None,
    data_dir: Annotated[Path | None, typer.Option(help="The folder of the store.", show_default="mast-data")] = None,
    role: Annotated[str | None, typer.Option(help="In a fleet: receiver or worker.", show_default="all")] = None,
    allow_anonymous: Annotated[
        bool, typer.Option("--allow-anonymous", help="Listen beyond loopback although no token is set.")
    ] = False,
    tls_cert: Annotated[Path | None, typer.Option(help="A PEM certificate chain, to serve TLS.")] = None,
    tls_key: Annotated[Path | None, typer.Option(help="Its private key.")] = None,
) -> None:
    """Receive spans, flag failures live, and serve metrics, the API and the pages."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # uvicorn passes the signal on once it has drained
    from mast_collector import server
    from mast_collector.settings import CollectorSettings

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("mast_collector").setLevel(logging.INFO)
    given: dict[str, Any] = {"host": host, "port": port, "grpc_port": grpc_port, "data_dir": data_dir, "role": role}
    given |= {"allow_anonymous": allow_anonymous, "tls_cert": tls_cert, "tls_key": tls_key}
    server.serve(CollectorSettings(**{name: value for name, value in given.items() if value is not None}))


def register(app: typer.Typer) -> None:
    app.command()(serve)
