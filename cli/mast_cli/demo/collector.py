"""A throwaway collector on loopback."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mast_cli.client import CollectorClient, UnreachableError
from mast_monitor.common.errors import UserError

_USUAL_PORT = 4318


@contextmanager
def throwaway_collector(port: int | None) -> Iterator[CollectorClient]:
    port = _free_port(port)
    # The user's own settings could name a real database, webhook or judge.
    env = {name: value for name, value in os.environ.items() if not name.upper().startswith("MAST_")}
    with tempfile.TemporaryDirectory(prefix="mast-demo-") as folder, (Path(folder) / "log").open("w+") as log:
        command = [sys.executable, "-m", "mast_cli", "serve", f"--port={port}", "--grpc-port=0"]
        with subprocess.Popen(
            [*command, f"--data-dir={folder}"], env=env | {"MAST_GRACE_SECONDS": "0.5"}, stdout=log, stderr=log
        ) as process:
            try:
                client = CollectorClient(f"http://127.0.0.1:{port}")
                while not _is_ready(client):
                    if process.poll() is not None:
                        raise UserError(f"the collector did not start: {Path(log.name).read_text().strip()}")
                    time.sleep(0.1)
                yield client
            finally:
                process.terminate()


def _free_port(wanted: int | None) -> int:
    try:
        listener = socket.create_server(("127.0.0.1", _USUAL_PORT if wanted is None else wanted))
    except OSError as error:
        if wanted is not None:
            raise UserError(f"can't listen on port {wanted}: {error.strerror}") from error
        return _free_port(0)
    with listener:
        return int(listener.getsockname()[1])


def _is_ready(client: CollectorClient) -> bool:
    try:
        return client.get("/readyz") is not None
    except UnreachableError:
        return False
