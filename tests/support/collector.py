"""A real collector process for tests."""

import os
import socket
import ssl
import subprocess
import sys
import time
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families

from mast_monitor.inputs.otlp.encode import traces_request

MAST_MONITOR = str(Path(sys.executable).with_name("mast-monitor"))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(check, seconds=60):
    """Polls until `check()` gives something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return value


class Collector:
    """Keyword arguments are settings: `Collector(path, idle_seconds=1)`. `start` after `stop` is a restart."""

    def __init__(self, data_dir, env=None, **settings):
        self.env = env or {}
        self.data_dir = Path(data_dir)
        self.settings = {"data_dir": data_dir, "port": free_port(), "grpc_port": 0, "grace_seconds": 0.3} | settings
        self.url = f"{'https' if 'tls_cert' in settings else 'http'}://127.0.0.1:{self.settings['port']}"
        self.log_path = self.data_dir.with_suffix(".log")
        headers = {"Authorization": f"Bearer {settings['token']}"} if "token" in settings else {}
        trusted = ssl.create_default_context(cafile=settings["tls_cert"]) if "tls_cert" in settings else False
        self.http = httpx.Client(base_url=self.url, headers=headers, verify=trusted, trust_env=False, timeout=60)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
        self.http.close()

    def start(self):
        env = os.environ | self.env | {f"MAST_{name.upper()}": str(value) for name, value in self.settings.items()}
        with self.log_path.open("a") as log:
            self.process = subprocess.Popen([MAST_MONITOR, "serve"], env=env, stdout=log, stderr=log)
        try:
            eventually(self._is_ready)
        except BaseException:
            self.kill()
            raise
        return self

    def _is_ready(self):
        assert self.process.poll() is None, self.log
        try:
            return self.http.get("/readyz").is_success
        except httpx.TransportError:
            return False

    def stop(self):
        self.process.terminate()
        self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()

    @property
    def log(self):
        return self.log_path.read_text()

    def send(self, spans):
        return self.http.post("/v1/traces", json=traces_request(spans)).raise_for_status()

    def runs(self, **filters):
        return self.http.get("/api/v1/runs", params={"limit": 1000} | filters).raise_for_status().json()["runs"]

    def run(self, run_id):
        reply = self.http.get(f"/api/v1/runs/{run_id}")
        return None if reply.status_code == 404 else reply.raise_for_status().json()

    def wait_for(self, run_id, status="finished"):
        return eventually(lambda: (run := self.run(run_id)) and run["status"] == status and run)

    def finished_runs(self, count=1, **filters):
        return eventually(lambda: len(runs := self.runs(status="finished", **filters)) >= count and runs)

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        families = text_string_to_metric_families(self.http.get("/metrics").raise_for_status().text)
        samples = (sample for family in families for sample in family.samples)
        return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())
