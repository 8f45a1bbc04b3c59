"""A server under measurement. Its CPU time and memory are those of all its processes together."""

import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import Self

import psutil
from prometheus_client.parser import text_string_to_metric_families

MB = 10**6


def wait_until(check: Callable[[], object], every: float = 0.1) -> None:
    deadline = time.monotonic() + 1800
    while not check():
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(every)


class Server:
    def __init__(self) -> None:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.port: int = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self._folder = tempfile.TemporaryDirectory(prefix="mast-benchmark-")
        self.folder = Path(self._folder.name)
        self.peak_memory = 0
        self._own = threading.local()

    def command(self) -> tuple[list[str], dict[str, str]]:
        """The program and its environment variables."""
        raise NotImplementedError

    def __enter__(self) -> Self:
        command, variables = self.command()
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("MAST_", "OTEL_"))}
        with (self.folder / "log").open("w") as log:
            self.process = psutil.Popen(command, env=inherited | variables, stdout=log, stderr=subprocess.STDOUT)
        wait_until(self._is_ready, 0.3)
        time.sleep(3)  # for what it starts in the background
        threading.Thread(target=self._watch_memory, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()
        self._folder.cleanup()

    def restart(self) -> None:
        self._stop()
        self.__enter__()

    def _stop(self) -> None:
        self.process.terminate()
        self.process.wait()

    def request(self, method: str, path: str, body: bytes | None = None, kind: str = "json") -> tuple[int, bytes]:
        """With a connection for each thread. `http.client` leaves more of the machine to the server than httpx."""
        if time.monotonic() - getattr(self._own, "used", 0) > 3:  # the server may have closed it
            self._own.connection = HTTPConnection("127.0.0.1", self.port, timeout=120)
        self._own.used = 0
        self._own.connection.request(method, path, body, {"content-type": f"application/{kind}"})
        reply = self._own.connection.getresponse()
        answer, self._own.used = (reply.status, reply.read()), time.monotonic()
        return answer

    def cpu_seconds(self) -> list[float]:
        return [sum(process.cpu_times()[:2]) for process in self._processes()]

    def memory(self) -> list[int]:
        return [process.memory_info().rss for process in self._processes()]

    def disk(self) -> int:
        return sum(path.stat().st_size for path in self.folder.rglob("*.db*"))

    def _processes(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    def _is_ready(self) -> bool:
        if self.process.poll() is not None:
            raise SystemExit((self.folder / "log").read_text())
        with suppress(OSError):
            return self.request("GET", "/readyz")[0] == 200
        return False

    def _watch_memory(self) -> None:
        with suppress(psutil.Error):
            while True:
                self.peak_memory = max(self.peak_memory, sum(self.memory()))
                time.sleep(0.5)


class Mast(Server):
    """`mast-monitor serve` as it comes: every detector, redaction, and a sync for each commit."""

    def __init__(self, python: str = sys.executable, **settings: object) -> None:
        super().__init__()
        self._python = python
        self._settings = {"port": self.port, "grpc_port": 0, "data_dir": self.folder} | settings

    def command(self) -> tuple[list[str], dict[str, str]]:
        variables = {f"MAST_{name.upper()}": str(value) for name, value in self._settings.items()}
        return [str(Path(self._python).with_name("mast-monitor")), "serve"], variables

    def send(self, body: bytes) -> None:
        while (reply := self.request("POST", "/v1/traces", body, "x-protobuf"))[0] == 503:
            time.sleep(0.2)
        if reply != (200, b""):
            raise SystemExit(f"spans were refused: {reply}")

    def metric(self, name: str, **labels: str) -> float:
        lines = [line for line in self.request("GET", "/metrics")[1].decode().splitlines() if line.startswith(name)]
        samples = (one for family in text_string_to_metric_families("\n".join(lines)) for one in family.samples)
        return sum(one.value for one in samples if one.name == name and labels.items() <= one.labels.items())

    def wait_until_analysed(self) -> None:
        wait_until(lambda: not self.metric("mast_backlog_spans"))

    def wait_until_finished(self, runs: int) -> None:
        wait_until(lambda: self.metric("mast_runs_total", status="finished") >= runs, 0.25)
