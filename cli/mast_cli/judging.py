"""The judge as the commands use it: on every run that they are given, with retries and no budget."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeVar

from mast_cli.options import Selection
from mast_cli.runs import replay_paths, replay_store
from mast_cli.terminal import counted, note
from mast_monitor.common.errors import UserError
from mast_monitor.common.retries import pause_after
from mast_monitor.engine.replay import Replayed
from mast_monitor.findings import RunResult
from mast_monitor.inputs.redaction import RedactionSettings
from mast_monitor.judge.answers import failed
from mast_monitor.judge.client import Client
from mast_monitor.judge.merge import merge
from mast_monitor.judge.opinions import apply, questions, suspicions_of
from mast_monitor.judge.privacy import redacted, with_true_quotes
from mast_monitor.judge.requests import OUTAGES, Fault, Reason, Reply, Request, Usage
from mast_monitor.judge.reviewer import Reviewer
from mast_monitor.judge.settings import JudgeSettings
from mast_monitor.steps import Step

_TRIES: dict[Reason, int] = {
    "rate_limited": 8,
    "unreachable": 3,
    "server_error": 3,
    "timeout": 2,
    "invalid": 2,
    "cut_off": 2,
}
_LONGEST_WAIT_SECONDS = 300
_RUNS_PER_REQUEST_SLOT = 4


class Analysed(Protocol):
    @property
    def result(self) -> RunResult: ...
    @property
    def steps(self) -> Sequence[Step]: ...


RunT = TypeVar("RunT", bound=Analysed)


class PatientClient:
    """Asks again where that may help. Once the endpoint has proved to be out, it fails at once."""

    def __init__(self, settings: JudgeSettings) -> None:
        self.usage = Usage()
        self._settings = settings
        self._client = Client(settings)
        self._slots = asyncio.Semaphore(settings.judge_concurrency)
        self._resume_at = 0.0
        self._outage: Fault | None = None

    async def ask(self, request: Request[Any]) -> Reply:
        tries: Counter[Reason] = Counter()
        loop = asyncio.get_running_loop()
        async with self._slots:
            while not self._outage:
                if (pause := self._resume_at - loop.time()) > 0:
                    await asyncio.sleep(pause)
                    continue
                try:
                    reply = await self._client.ask(request)
                except Fault as fault:
                    self.usage = self.usage.plus(fault.usage or Usage())
                    tries[fault.reason] += 1
                    self._resume_at = max(self._resume_at, loop.time() + self._wait(fault, tries[fault.reason]))
                else:
                    self.usage = self.usage.plus(reply.usage)
                    return reply
            raise self._outage

    def _wait(self, fault: Fault, tries: int) -> float:
        """How long all requests hold back. Raises the fault if there is to be no further try."""
        wait = fault.retry_after if fault.retry_after is not None else pause_after(tries - 1)
        if tries >= _TRIES.get(fault.reason, 1) or wait > _LONGEST_WAIT_SECONDS:
            if fault.reason in OUTAGES:
                self._outage = fault
            raise fault
        if wait >= 5:
            note(f"{fault}; trying again in {wait:.0f} s")
        return 0.0 if fault.reason in ("invalid", "cut_off") else wait

    def spent(self) -> str:
        cost = self._settings.cost(*self.usage)
        return counted(self.usage.total, "token") + (f", costing {cost:,.2f}" if cost else "")

    async def aclose(self) -> None:
        await self._client.aclose()


def judged(runs: Iterable[RunT], *, suspects: bool = False, settings: JudgeSettings | None = None) -> Iterator[RunT]:
    """Yields the runs in order, each with the judge's review in its `result`, or its opinions of the `suspects`.

    Raises `UserError` at once if no judge is configured, and after the last run if any got no verdict.
    """
    settings = settings or JudgeSettings()
    return _judged(runs, settings, Reviewer(settings), PatientClient(settings), suspects)


def _judged(
    runs: Iterable[RunT], settings: JudgeSettings, reviewer: Reviewer, client: PatientClient, suspects: bool
) -> Iterator[RunT]:
    errors: Counter[str] = Counter()
    redactor = RedactionSettings().redactor()

    async def review(run: RunT) -> None:
        judgement = await reviewer.review(*redacted(run.result, run.steps, redactor), client.ask)
        merge(run.result, with_true_quotes(judgement, run.steps), settings.judge_severity)

    async def ask_about_suspicions(run: RunT) -> None:
        result, steps = redacted(run.result, run.steps, redactor)
        for question in questions(result, steps, suspicions_of(result), settings):
            found = question.opinions(await client.ask(question.request), reviewer.model)
            apply(run.result, found, settings.judge_severity)

    async def judge(run: RunT) -> None:
        try:
            await (ask_about_suspicions if suspects else review)(run)
        except Fault as fault:
            run.result.judge = failed(reviewer.model, str(fault)).review
            errors[str(fault)] += 1

    async def judge_all(some: list[RunT]) -> None:
        await asyncio.gather(*map(judge, some))

    with asyncio.Runner() as runner:
        try:
            for some in _groups(runs, settings.judge_concurrency * _RUNS_PER_REQUEST_SLOT):
                runner.run(judge_all(some))
                yield from some
        finally:
            runner.run(client.aclose())
    if client.usage.total:
        note(f"the judge used {client.spent()}")
    raise_if_unjudged(errors)


def raise_if_unjudged(errors: Counter[str]) -> None:
    if errors:
        cause = errors.most_common(1)[0][0] + (", among other causes" if len(errors) > 1 else "")
        raise UserError(f"no verdict on {counted(errors.total(), 'run')}: {cause}")


def chosen_runs(paths: list[Path] | None, format: str | None, selection: Selection) -> Iterator[Replayed]:
    if paths and (selection.runs or selection.since or selection.until):
        raise UserError("--run, --since and --until are for stored runs; leave out the paths")
    return replay_paths(paths, format) if paths else replay_store(selection)


def _groups(runs: Iterable[RunT], size: int) -> Iterator[list[RunT]]:
    """Runs that were read before the input failed are still given out."""
    group: list[RunT] = []
    try:
        for run in runs:
            group.append(run)
            if len(group) == size:
                yield group
                group = []
    except UserError:
        yield group
        raise
    yield group
