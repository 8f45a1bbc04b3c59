"""JUnit XML for a CI server: a test case for each run, and an error for each piece of unreadable input."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from xml.etree import ElementTree

from mast_cli.report import run_in_full
from mast_cli.terminal import plain, rendered
from mast_monitor.common.errors import UserError
from mast_monitor.engine.replay import Replayed
from mast_monitor.findings import Finding
from mast_monitor.inputs.readers.source import Problem


class JUnitFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._counts = Counter(tests=0, failures=0, errors=0)
        self._cases = tempfile.SpooledTemporaryFile(2**22)  # noqa: SIM115 - the counts come first in the file

    def add(self, run: Replayed, failing: list[Finding]) -> None:
        case = self._case(run.result.run_id, run.result.service or "mast-monitor")
        if failing:
            self._counts["failures"] += 1
            message = "; ".join(f"{f.mode} {f.name}: {f.agent}, step {f.step}" for f in failing)
            failure = ElementTree.SubElement(case, "failure", message=plain(message), type=plain(failing[0].mode))
            failure.text = rendered(run_in_full(run))
        elif run.result.judge and run.result.judge.error:
            self._counts["errors"] += 1
            ElementTree.SubElement(case, "error", message=plain(f"no verdict from the judge: {run.result.judge.error}"))
        elif run.result.findings:
            ElementTree.SubElement(case, "system-out").text = rendered(run_in_full(run))
        self._keep(case)

    def finish(self, problems: Iterable[Problem]) -> None:
        for problem in problems:
            self._counts["errors"] += 1
            case = self._case(str(problem), "unreadable input")
            ElementTree.SubElement(case, "error", message=plain(problem.cause))
            self._keep(case)
        counts = " ".join(f'{name}="{count}"' for name, count in self._counts.items())
        opening = f'<?xml version="1.0" encoding="utf-8"?>\n<testsuites>\n<testsuite name="mast-monitor" {counts}>\n'
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._cases, self._path.open("wb") as file:
                file.write(opening.encode())
                self._cases.seek(0)
                shutil.copyfileobj(self._cases, file)
                file.write(b"</testsuite>\n</testsuites>\n")
        except OSError as error:
            raise UserError(f"can't write {self._path}: {error.strerror}") from error

    def _case(self, name: str, group: str) -> ElementTree.Element:
        self._counts["tests"] += 1
        return ElementTree.Element("testcase", name=plain(name), classname=plain(group))

    def _keep(self, case: ElementTree.Element) -> None:
        self._cases.write(ElementTree.tostring(case, "unicode").encode() + b"\n")
