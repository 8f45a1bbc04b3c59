"""Real PostgreSQL and NATS servers on loopback, started by the tests."""

import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import httpx

from tests.support.collector import eventually, free_port

# Debian keeps these programs off an ordinary user's PATH.
_PATH = os.pathsep.join([os.environ["PATH"], "/usr/sbin", *map(str, Path("/usr/lib/postgresql").glob("*/bin"))])


def program(name):
    found = shutil.which(name, path=_PATH)
    assert found, f"{name} is not installed; .ci/run shows what the tests need"
    return found


class Postgres:
    def __enter__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="mast-postgres-"))
        self.user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run("initdb", "--auth=trust", "--username=mast", "--encoding=UTF8", "--no-sync", self.folder)
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k {self.folder}"
        self._run("pg_ctl", "start", "--wait", "-D", self.folder, "-l", self.folder / "log", "-o", options)

    def stop(self):
        """As a crash does, with no checkpoint."""
        self._run("pg_ctl", "stop", "--wait", "-D", self.folder, "--mode=immediate")

    @property
    def pid(self):
        return int((self.folder / "postmaster.pid").read_text().split()[0])

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        self._run("createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "mast", name)
        return f"postgresql://mast@127.0.0.1:{self.port}/{name}"

    def _run(self, name, *arguments):
        subprocess.run([program(name), *arguments], user=self.user, cwd=self.folder, check=True, capture_output=True)


class NatsCluster:
    def __init__(self, folder, nodes=3):
        self._folder = folder
        self._ports = [(free_port(), free_port(), free_port()) for _ in range(nodes)]  # clients, routes, monitoring
        self.url = ",".join(f"nats://127.0.0.1:{ports[0]}" for ports in self._ports)

    def __enter__(self):
        self.processes = [self._start(node) for node in range(len(self._ports))]
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
            process.wait()

    def streams(self):
        report = httpx.get(f"http://127.0.0.1:{self._ports[0][2]}/jsz?streams=true&config=true", trust_env=False).json()
        return {stream["name"]: stream for stream in report["account_details"][0]["stream_detail"]}

    def stream_leader(self):
        """The process whose loss hurts most."""
        leader = eventually(lambda: self.streams()["mast"]["cluster"].get("leader"))
        return self.processes[int(leader.removeprefix("node"))]

    def _start(self, node):
        clients, routes, monitoring = self._ports[node]
        command = [program("nats-server"), "--jetstream", "--addr=127.0.0.1", f"--port={clients}", f"--name=node{node}"]
        command += [f"--http_port={monitoring}", f"--store_dir={self._folder}/nats{node}"]
        command += [f"--log={self._folder}/nats{node}.log"]
        if len(self._ports) > 1:
            peers = ",".join(f"nats://127.0.0.1:{ports[1]}" for ports in self._ports)
            command += [
                "--no_advertise",
                "--cluster_name=test",
                f"--cluster=nats://127.0.0.1:{routes}",
                f"--routes={peers}",
            ]
        return subprocess.Popen(command)
