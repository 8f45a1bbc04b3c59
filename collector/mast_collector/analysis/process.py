"""Starts an analysis process, talks to it, and starts another when it dies.

In a process of its own, the analysis has a core to itself, can't slow the pages, and can't take the collector down.
"""

import logging
import pickle
import subprocess
import sys
from contextlib import suppress

import msgspec

from mast_collector.analysis.jobs import (
    Answer,
    Broke,
    Job,
    Request,
    Wanted,
    decode_reply,
    encode,
    read_frame,
    write_frame,
)
from mast_collector.settings import CollectorSettings
from mast_collector.store.database import Database
from mast_collector.store.messages import bodies_of
from mast_monitor.detectors.settings import DetectorSettings

log = logging.getLogger(__name__)

_BUFFER_BYTES = 2**16  # a whole pipe's worth in one read, since each read gives up the interpreter lock


class AnalysisProcess:
    def __init__(self, database: Database, detectors: DetectorSettings, settings: CollectorSettings) -> None:
        self.max_cached_bytes = int(settings.max_cached_bytes)
        self._database = database
        self._arguments = pickle.dumps({"detectors": detectors, "max_seconds": settings.max_analysis_seconds})
        self._process: subprocess.Popen[bytes] | None = None
        self._forget: list[str] = []

    @property
    def pid(self) -> int | None:
        return process.pid if (process := self._process) else None

    def start(self) -> subprocess.Popen[bytes]:
        """A process that can't start is no span's fault, so that raises."""
        if self._process and self._process.poll() is None:
            return self._process
        self.close()
        command = [sys.executable, "-P", "-m", "mast_collector.analysis.worker"]
        pipe = subprocess.PIPE
        process = subprocess.Popen(command, _BUFFER_BYTES, stdin=pipe, stdout=pipe, start_new_session=True)
        self._process = process
        assert process.stdin and process.stdout
        try:
            write_frame(process.stdin, self._arguments)
            read_frame(process.stdout)
        except (EOFError, OSError) as error:
            self.close()
            raise RuntimeError("the analysis process did not start") from error
        return process

    def run(self, jobs: list[Job]) -> list[Answer]:
        answers: list[Answer] = []
        while len(answers) < len(jobs):
            process = self.start()
            try:
                self._ask(process, jobs[len(answers) :], answers)
            except (EOFError, OSError, msgspec.DecodeError):
                log.error("The analysis process broke off (exit status %s); starting another", self.close())
                answers.append(Broke())
            except BaseException:
                self.close()  # it waits for messages that the store did not give
                raise
        return answers

    def _ask(self, process: subprocess.Popen[bytes], jobs: list[Job], answers: list[Answer]) -> None:
        assert process.stdin and process.stdout
        forget, self._forget = self._forget, []
        write_frame(process.stdin, encode(Request(jobs, forget, self.max_cached_bytes)))
        for _ in jobs:
            while isinstance(reply := decode_reply(read_frame(process.stdout)), Wanted):
                write_frame(process.stdin, encode(self._database.ask(bodies_of, reply.digests)))
            answers.append(reply)

    def forget(self, run_ids: list[str]) -> None:
        self._forget += run_ids

    def kill(self) -> None:
        """From any thread. It holds nothing that the store lacks."""
        if process := self._process:
            process.kill()

    def close(self) -> int | None:
        process, self._process = self._process, None
        if not process:
            return None
        with suppress(OSError), process:
            process.kill()
        return process.wait()
