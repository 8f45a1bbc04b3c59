"""Tries a team's own check on past runs, with the prompt that it would have when live."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import typer

from mast_cli.judging import judged
from mast_cli.terminal import counted, note
from mast_monitor.common.errors import UserError
from mast_monitor.engine.replay import Replayed
from mast_monitor.judge.checks import Check, named
from mast_monitor.judge.codebook import Codebooks
from mast_monitor.judge.merge import CHECK
from mast_monitor.judge.parts import has_content
from mast_monitor.judge.prompt import plan
from mast_monitor.judge.requests import Fault, Usage
from mast_monitor.judge.settings import JudgeSettings

_LIKELY_REPLY_TOKENS = 500


def tried(name_or_rule: str, runs: Iterable[Replayed], limit: int, *, is_agreed: bool) -> Iterator[Replayed]:
    """The runs, each with the check's finding or with none."""
    settings = JudgeSettings()
    check = _check(name_or_rule, settings.judge_checks)
    settings = settings.model_copy(update={"judge_checks": (check,)})
    chosen = list(islice((run for run in runs if check.covers(run.result.service) and has_content(run.steps)), limit))
    if not chosen:
        raise UserError("there is no run with content that this check covers")
    reviewed = judged(chosen, settings=settings)
    _state_the_cost(chosen, settings)
    if not is_agreed:
        typer.confirm("Go on? (--yes skips this question)", abort=True, err=True)
    for run in reviewed:
        result = run.result
        result.findings = [finding for finding in result.findings if finding.detector == CHECK + check.name]
        result.blame = run.stored = None
        if result.judge and not result.judge.error:
            result.judge = None
        yield run


def _check(name_or_rule: str, known: Sequence[Check]) -> Check:
    if check := named(name_or_rule, known):
        return check
    if name_or_rule.isascii() and len(name_or_rule.split()) < 2:
        names = ", ".join(check.name for check in known) or "none"
        raise UserError(f"no check has the name {name_or_rule!r}; the settings have {names}")
    return Check(name="trial", rule=name_or_rule)


def _state_the_cost(runs: Sequence[Replayed], settings: JudgeSettings) -> None:
    codebooks, usage = Codebooks(settings.judge_taxonomy), Usage()
    for run in runs:
        try:
            planned = plan(run.result, run.steps, codebooks.of(run.result.service), settings, settings.judge_window)
        except Fault:
            continue  # nothing is sent for it, and its result will say why
        for request in planned.requests:
            usage = usage.plus(Usage(request.likely_input_tokens, _LIKELY_REPLY_TOKENS))
    cost = settings.cost(*usage)
    money = f"costing about {cost:,.2f}" if cost else "no prices are set"
    note(f"{settings.judge_model} will read {counted(len(runs), 'run')}: about {usage.total:,} tokens, {money}")
