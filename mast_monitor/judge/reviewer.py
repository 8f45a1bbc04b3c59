"""Takes one run from its steps to a judgement."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from mast_monitor.findings import RunResult
from mast_monitor.judge.answers import Answer, Judgement, conclude
from mast_monitor.judge.codebook import Codebooks
from mast_monitor.judge.parts import line
from mast_monitor.judge.prompt import plan
from mast_monitor.judge.requests import Ask, Fault, Reply, Request
from mast_monitor.judge.settings import SMALLEST_WINDOW, JudgeSettings
from mast_monitor.steps import Step

_FEWEST_OF_THE_LIKELY = 2 / 3  # ordinary text has fewer than 4.5 bytes to a token
_PADDING = "\n" + line({"padding": " ".join(map(str, range(40)))})


class Reviewer:
    def __init__(self, settings: JudgeSettings) -> None:
        self.model = settings.judge_model or ""
        self._settings = settings
        self._codebooks = Codebooks(settings.judge_taxonomy)
        self._window = settings.judge_window

    async def review(self, result: RunResult, steps: Sequence[Step], ask: Ask) -> Judgement:
        """Raises a `Fault` unless every part is answered. A window that proves too small is halved, and remembered."""
        window = self._window
        while True:
            try:
                judgement = await self._review(result, steps, ask, window)
            except Fault as fault:
                if fault.reason != "too_long" or window == SMALLEST_WINDOW:
                    raise
                managed_to_read = fault.usage and fault.usage.input
                window = max(min(window // 2, managed_to_read or window), SMALLEST_WINDOW)
            else:
                self._window = min(self._window, window)
                return judgement

    async def _review(self, result: RunResult, steps: Sequence[Step], ask: Ask, window: int) -> Judgement:
        codebook = self._codebooks.of(result.service)
        planned = await asyncio.to_thread(plan, result, steps, codebook, self._settings, window)
        replies = [await _read_whole(request, ask) for request in planned.requests]
        answers = [request.answer(reply) for request, reply in zip(planned.requests, replies, strict=True)]
        checks = self._settings.checks_for(result.service)
        judgement = await asyncio.to_thread(conclude, answers, result, steps, codebook, self.model, checks)
        judgement.review.folded = planned.folded
        judgement.review.tokens = sum(reply.usage.total for reply in replies)
        return judgement


async def _read_whole(request: Request[Answer], ask: Ask) -> Reply:
    """Ollama cuts a prompt to its window without a word. The proof is that a longer prompt counts no more tokens."""
    reply = await ask(request)
    read = reply.usage.input
    is_a_window = any(abs(read - 2**power) <= 4 for power in range(11, 19))
    if is_a_window and read < _FEWEST_OF_THE_LIKELY * request.likely_input_tokens:
        longer = await ask(replace(request, user=request.user + _PADDING))
        if abs(longer.usage.input - read) <= 4:
            raise Fault("too_long", f"the server read only {read} tokens; set MAST_JUDGE_WINDOW", reply.usage)
    return reply
