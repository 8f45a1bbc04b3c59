"""`taxonomy learn` around the learner: the sample, the cost, the progress and the saved answers."""

import asyncio
import heapq
from collections.abc import Callable, Iterable
from contextlib import aclosing, suppress
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import msgspec
import typer

from mast_cli.judging import PatientClient
from mast_cli.terminal import counted, plain, progress, show
from mast_monitor.common.errors import UserError
from mast_monitor.engine.replay import Replayed
from mast_monitor.inputs.redaction import RedactionSettings
from mast_monitor.judge.codebook import Codebook
from mast_monitor.judge.learning.learner import Learner, forecast, passages_of
from mast_monitor.judge.learning.panel import Passage
from mast_monitor.judge.parts import has_content
from mast_monitor.judge.privacy import redacted
from mast_monitor.judge.requests import Fault, Reply, Request, digest
from mast_monitor.judge.sampling import draw
from mast_monitor.judge.settings import JudgeSettings


def sample(runs: Iterable[Replayed], size: int) -> list[Replayed]:
    """Flagged runs and others in equal numbers, as far as there are any: the others hold what detectors miss."""
    lowest_draws: dict[bool, list[tuple[float, int, Replayed]]] = {True: [], False: []}
    for order, run in enumerate(runs):
        if run.result.status != "running" and has_content(run.steps):
            heap = lowest_draws[bool(run.result.alarms)]
            (heapq.heappush if len(heap) < size else heapq.heappushpop)(heap, (-draw(run.result.run_id), order, run))
    in_turn = chain(*zip_longest(*(sorted(heap, reverse=True) for heap in lowest_draws.values())))
    return [entry[2] for entry in in_turn if entry][:size]


class Journal:
    """Each reply, on disk as soon as it comes. A line that a crash cut short is asked for again."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.replies: dict[str, Reply] = {}
        for line in path.read_bytes().splitlines() if path.exists() else ():
            with suppress(ValueError):
                self.replies.update(msgspec.json.decode(line, type=dict[str, Reply]))

    def add(self, key: str, reply: Reply) -> None:
        self.replies[key] = reply
        with self.path.open("ab") as file:
            file.write(b"\n" + msgspec.json.encode({key: reply}))


class Lesson:
    def __init__(self, output: Path) -> None:
        self._settings = JudgeSettings()
        self._client = PatientClient(self._settings)
        self._output = output
        self._journal = Journal(output.with_name(f"{output.name}.progress"))

    def learn(self, runs: list[Replayed], start: Codebook | None, service: str | None, *, is_agreed: bool) -> Codebook:
        redactor = RedactionSettings().redactor()
        readable = (redacted(run.result, run.steps, redactor) for run in runs)
        passages = [passage for result, steps in readable for passage in passages_of(result, steps, self._settings)]
        if not passages:
            raise UserError("there is no ended run with content to learn from")
        requests = self._state_the_cost(passages)
        if not is_agreed:
            typer.confirm("Go on? (--yes skips this question)", abort=True)
        self._journal.path.touch(0o600)  # it holds quotes from the runs
        try:
            with progress("Requests", requests) as advance:
                codebook = asyncio.run(self._learn(passages, start, advance))
        except Fault as fault:
            hint = " Lower MAST_JUDGE_WINDOW to the model's own." if fault.reason == "too_long" else ""
            raise UserError(f"{fault}.{hint} The answers so far are saved: run the command again to resume") from None
        except UserError as error:
            raise UserError(f"{error}. To ask the model afresh, delete {self._journal.path}") from None
        codebook.service = service or codebook.service
        self._output.write_text(codebook.to_json(), encoding="utf-8")
        self._journal.path.unlink()
        show(f"Used {self._client.spent()}.")
        return codebook

    def _state_the_cost(self, passages: list[Passage]) -> int:
        requests, usage = forecast(passages)
        cost = self._settings.cost(*usage)
        money = f"costing about {cost:,.2f}" if cost else "no prices are set"
        runs = counted(len({passage.run_id for passage in passages}), "run")
        model = plain(self._settings.judge_model or "")
        show(
            f"Learning from {runs} with {model} takes about {requests:,} requests and {usage.total:,} tokens ({money})."
        )
        if self._journal.replies:
            show(f"Resuming with {counted(len(self._journal.replies), 'saved answer')}, which cost nothing.")
        return requests

    async def _learn(self, passages: list[Passage], start: Codebook | None, advance: Callable[[int], None]) -> Codebook:
        async def ask(request: Request[Any]) -> Reply:
            key = digest(self._settings.judge_model or "", request.key)
            if key not in self._journal.replies:
                reply = await self._client.ask(request)
                if key not in self._journal.replies:  # two runs may read the same
                    self._journal.add(key, reply)
            advance(1)
            return self._journal.replies[key]

        async with aclosing(self._client):
            return await Learner(self._settings, ask, lambda news: show(plain(news))).learn(passages, start)
