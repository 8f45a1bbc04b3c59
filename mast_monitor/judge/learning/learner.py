"""From runs to a taxonomy: find errors, draft codes, then measure and rewrite them in rounds."""

import math
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

import msgspec

from mast_monitor.common.errors import UserError
from mast_monitor.findings import RunResult
from mast_monitor.judge.answers import mode_named
from mast_monitor.judge.codebook import AXES, Code, Codebook
from mast_monitor.judge.learning import questions
from mast_monitor.judge.learning.agreement import READINGS, agreed_code, kappa_by_code
from mast_monitor.judge.learning.panel import ERRORS_A_REQUEST, Line, Panel, Passage, code_lines, numbered
from mast_monitor.judge.learning.questions import Definition, Definitions
from mast_monitor.judge.parts import has_content, split
from mast_monitor.judge.requests import Ask, Usage, likely_tokens
from mast_monitor.judge.settings import JudgeSettings
from mast_monitor.steps import Step

MAX_ROUNDS = 5
KAPPA_TARGET = 0.75
COVERAGE_TARGET = 0.70
FEWEST_ERRORS = 5  # agreement on fewer shows nothing
_MAX_CODES = 40
# For the forecast alone.
_LIKELY_ERRORS_A_PASSAGE = 3
_LIKELY_REPLY_TOKENS = 400
_LIKELY_CODING_TOKENS = 4500


class Forecast(NamedTuple):
    requests: int
    usage: Usage


class _Round(NamedTuple):
    kappas: dict[str, float]
    coverage: float
    troubles: list[Line]  # the errors that were disputed, or got no code

    @property
    def kappa(self) -> float:
        return fmean(self.kappas.values()) if self.kappas else 0.0

    @property
    def passes(self) -> bool:
        return self.kappa >= KAPPA_TARGET and self.coverage >= COVERAGE_TARGET


def passages_of(result: RunResult, steps: Sequence[Step], settings: JudgeSettings) -> list[Passage]:
    """None for a run without content, or with too many parts. A third of the room is left for proposed errors."""
    window = settings.judge_window
    room = window - settings.output_tokens(window) - likely_tokens(questions.FIND.instructions)
    texts = split(result, steps, room * 2 // 3).texts if has_content(steps) else []
    fits = len(texts) <= settings.judge_max_parts
    return [Passage(result.run_id, result.task, steps, text) for text in texts if fits]


def forecast(passages: Sequence[Passage]) -> Forecast:
    """If all the rounds are needed."""
    reading = sum(likely_tokens(questions.FIND.instructions + passage.text) for passage in passages)
    groups = math.ceil(len(passages) * _LIKELY_ERRORS_A_PASSAGE / ERRORS_A_REQUEST)
    coding = MAX_ROUNDS * (2 * READINGS * groups + 1)
    requests = 2 * READINGS * len(passages) + coding
    tokens = 2 * READINGS * reading + coding * _LIKELY_CODING_TOKENS
    return Forecast(requests, Usage(tokens, requests * _LIKELY_REPLY_TOKENS))


class Learner:
    """The same runs and answers lead to the same requests, so an `ask` that remembers them resumes the work."""

    def __init__(self, settings: JudgeSettings, ask: Ask, tell: Callable[[str], None]) -> None:
        self._model = settings.judge_model
        self._panel = Panel(settings, ask, tell)
        self._tell = tell

    async def learn(self, passages: Sequence[Passage], start: Codebook | None) -> Codebook:
        runs = len({passage.run_id for passage in passages})
        self._tell("Finding errors, and voting on them.")
        found = await self._panel.real_errors(passages)
        if not (errors := [error for some in found for error in some]):
            raise UserError("the readings agreed on no error in these runs, so there is nothing to learn from")
        self._tell(f"Errors that the readings agree on: {len(errors)}.")
        codebook = await (self._tied(start) if start else self._drafted([some for some in found if some]))
        for number in range(1, MAX_ROUNDS + 1):
            last = await self._measured(codebook, errors)
            figures = f"{len(codebook.codes)} codes, kappa {last.kappa:.2f}, coverage {last.coverage:.2f}"
            self._tell(f"Round {number}: {figures}.")
            if last.passes or number == MAX_ROUNDS:
                break
            codes = [one | {"kappa": last.kappas.get(one["id"])} for one in code_lines(codebook)]
            changes = await self._panel.consult(questions.REWRITE, [*codes, *numbered(last.troubles)])
            codebook = _changed(codebook, changes)
        agreement = {
            "final_kappa": last.kappa,
            "final_coverage": last.coverage,
            "rounds_completed": number,
            "errors": len(errors),
            "kappa_by_code": last.kappas,
        }
        status = "accepted" if last.passes and len(errors) >= FEWEST_ERRORS else "review_required"
        generation = {"model": self._model, "trace_count": runs, "agreement": agreement}
        return codebook.model_copy(update={"status": status, "generation": generation})

    async def _drafted(self, by_passage: list[list[Line]]) -> Codebook:
        """From two passages in three, so that the first round also tries the codes on errors that are new to them."""
        shown = [error for at, some in enumerate(by_passage) if at % 3 != 2 for error in some]
        draft = await self._panel.consult(questions.DRAFT, numbered(shown))
        domain = draft.domain[:200] or "Agent"
        empty = Codebook.model_construct(codes=[]).model_copy(
            update={"display_name": f"{domain} failure taxonomy", "domain": domain}
        )
        codebook = _changed(empty, draft)
        if not codebook.codes:
            raise UserError("the model drafted no usable code; try a stronger one")
        return codebook

    async def _tied(self, codebook: Codebook) -> Codebook:
        if not (loose := [one for one in code_lines(codebook) if "mast_mode" not in one]):
            return codebook
        ties = {
            str(tie.id): mode_named(tie.mast_mode) for tie in (await self._panel.consult(questions.TIE, loose)).ties
        }
        codes = [code.model_copy(update={"mast_mode": code.mast_mode or ties.get(code.id)}) for code in codebook.codes]
        return codebook.model_copy(update={"codes": codes})

    async def _measured(self, codebook: Codebook, errors: list[Line]) -> _Round:
        """Kappa is taken before the readings see each other's choices, and coverage after."""
        first = await self._panel.code(questions.CODE, codebook, errors)
        shown = [error | {"choices": choices} for error, choices in zip(errors, first, strict=True)]
        disputed = [at for at, choices in enumerate(first) if len(set(choices)) > 1]
        second = await self._panel.code(questions.RECONCILE, codebook, [shown[at] for at in disputed])
        final = dict(enumerate(first)) | dict(zip(disputed, second, strict=True))
        uncovered = {at for at, choices in final.items() if not agreed_code(choices)}
        troubles = [shown[at] for at in sorted(uncovered.union(disputed))]
        return _Round(kappa_by_code(first), 1 - len(uncovered) / len(errors), troubles)


def _changed(codebook: Codebook, changes: Definitions) -> Codebook:
    """An id is never given out twice, as stored findings carry it."""
    codes = {code.id: code for code in codebook.codes}
    highest = dict(codebook.id_high_water)
    for code_id in codes:
        axis, _, number = code_id.partition(".")
        if axis in AXES and number.isdecimal():
            highest[axis] = max(highest.get(axis, 0), int(number))
    for definition in changes.codes:
        if not (fields := _fields(definition)):
            continue
        if known := codes.get(definition.id or ""):
            codes[known.id] = known.model_copy(update=fields | {"category": known.category})
        elif len(codes) < _MAX_CODES and all(code.name != fields["name"] for code in codes.values()):
            axis = fields["category"]
            highest[axis] = highest.get(axis, 0) + 1
            codes[f"{axis}.{highest[axis]}"] = Code(id=f"{axis}.{highest[axis]}", **fields)
    kept = [code for code in codes.values() if code.id not in changes.retired] or list(codes.values())
    return codebook.model_copy(update={"codes": sorted(kept, key=lambda code: code.category), "id_high_water": highest})


def _fields(definition: Definition) -> Line | None:
    axis, mode = definition.category.upper()[:1], mode_named(definition.mast_mode)
    if axis not in AXES or not mode or not definition.name.strip():
        return None
    fields = msgspec.structs.asdict(definition) | {"category": axis, "mast_mode": mode, "name": definition.name[:200]}
    return {name: value for name, value in fields.items() if name != "id"}
