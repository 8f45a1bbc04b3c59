"""The files of `judge export` and `judge import`."""

import json
import math
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from mast_cli.judging import raise_if_unjudged
from mast_cli.options import Selection
from mast_cli.runs import Problems, store_settings
from mast_cli.terminal import counted, note, use_utf8, write
from mast_monitor.common.errors import UserError
from mast_monitor.engine.analysis import Engine
from mast_monitor.engine.replay import Replayed
from mast_monitor.findings import RunResult
from mast_monitor.inputs.readers.source import Problem
from mast_monitor.inputs.redaction import RedactionSettings
from mast_monitor.judge.batch import MAX_BYTES, MAX_REQUESTS, Answers, question_requests, request_line, review_requests
from mast_monitor.judge.codebook import Codebooks
from mast_monitor.judge.merge import merge
from mast_monitor.judge.opinions import apply, questions, suspicions_of
from mast_monitor.judge.privacy import redacted, with_true_quotes
from mast_monitor.judge.prompt import plan
from mast_monitor.judge.requests import Fault, Request, likely_tokens
from mast_monitor.judge.settings import JudgeSettings
from mast_monitor.steps import Step

if TYPE_CHECKING:
    from mast_collector.store.database import Database


class _Line(NamedTuple):
    text: bytes
    tokens: int


def export_requests(
    runs: Iterable[Replayed], output: Path | None, *, again: bool, suspects: bool, max_tokens: int | None
) -> None:
    settings = JudgeSettings()
    if not (model := settings.judge_model):
        raise UserError("set MAST_JUDGE_MODEL to the model that is to answer the batch")
    if max_tokens and not output:
        raise UserError("--max-tokens may need several files, so name the first with --output")
    window = min(settings.judge_window, max_tokens or settings.judge_window)
    codebooks = Codebooks(settings.judge_taxonomy)
    redactor = RedactionSettings().redactor()
    counts: Counter[str] = Counter()

    def requests_for(run: Replayed) -> dict[str, Request[Any]]:
        result, steps = redacted(run.result, run.steps, redactor)
        if suspects:
            decided = {one.id for one in run.stored.findings if one.opinion} if run.stored and not again else set()
            undecided = [one for one in suspicions_of(result) if one.id not in decided]
            return question_requests(result.run_id, steps, questions(result, steps, undecided, settings))
        if run.stored and _has_verdict(run.stored) and not again:
            return {}
        try:
            planned = plan(result, steps, codebooks.of(result.service), settings, window)
        except Fault as fault:
            note(f"left out run {result.run_id}: {fault}")
            return {}
        return review_requests(result.run_id, steps, planned)

    def lines() -> Iterator[_Line]:
        written: set[str] = set()
        for run in runs:
            by_id = {} if run.stored and run.stored.status == "running" else requests_for(run)
            if by_id and written.isdisjoint(by_id):  # a batch with one id twice is refused whole
                written.update(by_id)
                some = [_Line(request_line(name, one, model), _enqueued(one)) for name, one in by_id.items()]
                counts.update(runs=1, requests=len(some), tokens=sum(line.tokens for line in some))
                yield from some

    if output:
        _write_files(lines(), output, max_tokens or math.inf)
    else:
        use_utf8()
        for line in lines():
            write(line.text.decode())
    requests = f"{counted(counts['requests'], 'request')} for {counted(counts['runs'], 'run')}"
    note(f"exported {requests}, about {counts['tokens']:,} input tokens")


def _enqueued(request: Request[Any]) -> int:
    return request.likely_input_tokens + likely_tokens(json.dumps(request.schema))


def _has_verdict(result: RunResult) -> bool:
    return result.judge is not None and not result.judge.error


def _write_files(lines: Iterable[_Line], first: Path, max_tokens: float) -> None:
    """What one batch can't hold goes to NAME.2.jsonl and so on."""
    files = count = size = tokens = 0
    try:
        with ExitStack() as stack:
            for line in lines:
                count, size, tokens = count + 1, size + len(line.text), tokens + line.tokens
                if not files or count > MAX_REQUESTS or size > MAX_BYTES or tokens > max_tokens:
                    files, count, size, tokens = files + 1, 1, len(line.text), line.tokens
                    file = stack.enter_context(
                        (first.with_stem(f"{first.stem}.{files}") if files > 1 else first).open("wb")
                    )
                file.write(line.text)
        if not files:
            first.write_bytes(b"")
    except OSError as error:
        raise UserError(f"can't write {first}: {error.strerror}") from error
    if files > 1:
        note(f"wrote {files} files, a batch each")


class Import:
    def __init__(self, path: Path, problems: Problems) -> None:
        self._settings = JudgeSettings()
        self._codebooks = Codebooks(self._settings.judge_taxonomy)
        self._answers = Answers()
        try:
            with path.open(encoding="utf-8-sig") as file:
                for number, line in enumerate(file, 1):
                    try:
                        self._answers.add(line)
                    except ValueError as error:
                        problems.add(Problem(str(path), number, str(error)))
        except OSError as error:
            raise UserError(f"{path}: {error.strerror}") from error
        except UnicodeError as error:
            raise UserError(f"{path}: not UTF-8 text") from error
        if not self._answers.unmatched:
            raise UserError(f"{path} holds no answer to a request from `judge export`")

    def onto(self, runs: Iterable[Replayed], store: "Database | None" = None) -> Iterator[Replayed]:
        """The runs that the batch answers. Raises `UserError` after the last if any got no verdict.

        A batch of second opinions has nothing to say of a run without a suspicion, so then no run is left out.
        """
        errors: Counter[str] = Counter()
        redactor = RedactionSettings().redactor()
        unanswered = 0
        for run in runs:
            if self._is_answered(run.result.run_id):
                result, steps = redacted(run.result, run.steps, redactor)
                found = [take(run, result, steps, store) for take in (self._take_opinions, self._take_review)]
                errors.update([error for error in found if error][:1])
            elif not self._answers.has_opinions:
                unanswered += 1
                continue
            yield run
        if unanswered:
            note(f"left out {counted(unanswered, 'run')} that the batch has no answer for")
        if self._answers.unmatched:
            errors["not found; give the files or the store that the export read"] = self._answers.unmatched
        raise_if_unjudged(errors)

    def _is_answered(self, run_id: str) -> bool:
        return self._answers.reviews(run_id) or self._answers.gives_opinions(run_id)

    def _take_opinions(
        self, run: Replayed, result: RunResult, steps: Sequence[Step], store: "Database | None"
    ) -> str | None:
        if not self._answers.gives_opinions(result.run_id):
            return None
        opinions, error = self._answers.opinions(result, steps)
        if store:
            from mast_collector.store.opinions import save_imported

            save_imported(store, time.time_ns(), run.result, opinions)
        apply(run.result, opinions, self._settings.judge_severity)
        return error

    def _take_review(
        self, run: Replayed, result: RunResult, steps: Sequence[Step], store: "Database | None"
    ) -> str | None:
        if not self._answers.reviews(result.run_id):
            return None
        codebook, checks = self._codebooks.of(result.service), self._settings.checks_for(result.service)
        judgement = with_true_quotes(self._answers.judgement(result, steps, codebook, checks), run.steps)
        if store and not judgement.review.error:
            from mast_collector.store.reviews import save_imported

            save_imported(store, time.time_ns(), run.result, judgement)
        merge(run.result, judgement, self._settings.judge_severity)
        return judgement.review.error

    def into_store(self, selection: Selection) -> Iterator[Replayed]:
        from mast_collector.judging.judgements import analysed
        from mast_collector.store.database import Database
        from mast_collector.store.runs import ended_runs

        with closing(Database(store_settings(selection), create=False)) as database:

            def answered() -> Iterator[Replayed]:
                engine = Engine()
                with database.read() as connection:
                    wanted = [
                        (run_id, status) for run_id, status in ended_runs(connection) if self._is_answered(run_id)
                    ]
                for run_id, status in wanted:
                    with database.read() as connection:
                        result, steps = analysed(connection, run_id, status, engine)
                    yield Replayed(result, steps, "the store")

            yield from self.onto(answered(), database)
