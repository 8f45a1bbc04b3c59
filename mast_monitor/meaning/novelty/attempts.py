"""The novelty of an action together with its result."""

from dataclasses import replace

from mast_monitor.meaning import outcomes
from mast_monitor.meaning.actions.commands import pauses
from mast_monitor.meaning.actions.written import CODE
from mast_monitor.meaning.novelty.progress import KEPT_REPEATS, Progress, again, remember
from mast_monitor.meaning.novelty.sameness import gist_of, rough_key
from mast_monitor.meaning.novelty.variants import (
    BARE_REQUEST,
    DOUBTFUL,
    LIKELY,
    PLAIN,
    ROUTINE,
    Attempt,
    has_same_outcome,
    weight_of_variant,
)
from mast_monitor.meaning.text import BRIEF, whole
from mast_monitor.steps import NEW, Action, Novelty, Step

_VARIANTS = 4


class Attempts:
    def __init__(self, progress: Progress, similarity: float) -> None:
        self._progress = progress
        self._similarity = similarity
        self._by_request: dict[tuple[str, str], Attempt] = {}
        self._by_outcome: dict[tuple[str, int], tuple[Attempt, ...]] = {}
        self._latest: dict[str, tuple[Attempt, ...]] = {}
        self._streaks: dict[int, tuple[Action, ...]] = {}
        self._last_hand_over: Attempt | None = None

    def add(self, result: Step) -> Novelty:
        action, text = result.actions[0], whole(result.text, result.truncated)
        if action.verb == "wait" or (action.request and pauses(action.request)):
            self._progress.pause = result.index
        self._progress.hands_over |= action.verb == "hand over"
        if text is None or action.request is None:
            self._progress.change = self._progress.news = result.index
            return NEW
        if result.outcome in ("worked", "pending") and action.verb not in ("note", "hand over"):
            self._progress.answer = result.index
        attempt = Attempt(action, action.request, result, gist_of(result, text))
        tool = f"{result.branch} {action.tool == CODE or action.agent} {action.tool}"
        key = (tool, 0 if result.outcome == "empty" else rough_key(attempt.gist))
        alike = self._by_outcome.get(key, ())
        same = self._by_request.get((tool, attempt.request))
        is_known = same is not None and has_same_outcome(same, attempt)
        if same and not is_known:  # in a cycle, one request has several outcomes in turn
            earlier = (each for each in alike if each is not same and each.request == attempt.request)
            if found := next((each for each in earlier if has_same_outcome(each, attempt)), None):
                same, is_known = found, True
        novelty = self._passed_on(alike, attempt) if action.verb == "hand over" else None
        if novelty is None:
            novelty = self._repeat(same, attempt) if same and is_known else self._variant(tool, alike, attempt)
        if not is_known:
            self._note_progress(attempt, novelty, is_news=all(each.gist != attempt.gist for each in alike))
        remember(self._by_request, (tool, attempt.request), attempt)
        remember(self._by_outcome, key, (*(each for each in alike if each is not same), attempt)[-_VARIANTS:])
        is_redone = same is not None and is_known and same.action.step != action.step and self._is_quiet_since(same)
        return self._with_streak(novelty, attempt, is_redone)

    def forget_what_worked(self) -> None:
        """Many apps keep no tool results from one turn to the next, so each turn must look things up again."""
        self._by_request = {key: each for key, each in self._by_request.items() if each.result.failed}
        self._by_outcome = {key: some for key, some in self._by_outcome.items() if some[-1].result.failed}
        self._latest.clear()
        self._streaks.clear()
        self._last_hand_over = None

    def _is_quiet_since(self, before: Attempt) -> bool:
        return max(self._progress.change, self._progress.effect, self._progress.person) <= before.result.index

    def _passed_on(self, alike: tuple[Attempt, ...], attempt: Attempt) -> Novelty | None:
        """A hand-over by an agent that was itself handed the work: with the same brief, or back where it came from."""
        before, self._last_hand_over = self._last_hand_over, attempt
        if before is None or before.action.agent == attempt.action.agent:
            return None
        progress, brief = self._progress, attempt.query
        if len(brief) > 2 * BARE_REQUEST and brief == before.query and progress.change < before.result.index:
            return self._again(before, attempt, PLAIN)
        own = next((each for each in reversed(alike) if each.gist == attempt.gist), None)
        is_idle = own and max(progress.change, progress.message, progress.person, progress.news) < own.result.index
        return self._again(own, attempt, PLAIN) if own and is_idle and len(attempt.request) <= BRIEF else None

    def _repeat(self, before: Attempt, attempt: Attempt) -> Novelty:
        if before.action.step == attempt.action.step:  # parallel calls are one decision
            return before.result.novelty
        if weight := self._weight(before, attempt):
            return self._again(before, attempt, weight)
        return Novelty(is_new=False)

    def _weight(self, before: Attempt, attempt: Attempt) -> float:
        """What doing the same again counts for, given what happened meanwhile. 0: it had a good reason."""
        since, progress, result = before.result.index, self._progress, attempt.result
        if progress.change > since:
            return 0
        if result.verb == "hand over":
            return PLAIN if max(progress.message, progress.person, progress.news) < since else 0
        is_routine = not result.failed and (len(attempt.gist) < ROUTINE or result.verb != "read")
        if progress.person > since:
            return 0 if is_routine else PLAIN if attempt.culprits else LIKELY
        if progress.effect > since:
            return 0 if is_routine else LIKELY if result.verb == "read" else DOUBTFUL
        if (
            is_routine
            and result.verb == "check"
            and progress.attempt <= since
            and outcomes.reports_passing_tests(attempt.gist)
        ):
            return LIKELY  # a test that passes may be tried for flakiness
        is_own_thought = progress.message == result.asked_at and result.tool != CODE and len(attempt.gist) > 2 * ROUTINE
        was_discussed = result.verb == "run" and progress.message > since and not is_own_thought
        if is_routine and (progress.attempt > since or was_discussed):
            return DOUBTFUL if result.verb in ("change", "check") and len(attempt.request) > BARE_REQUEST else 0
        return PLAIN

    def _variant(self, tool: str, alike: tuple[Attempt, ...], attempt: Attempt) -> Novelty:
        """Another request than before may still be the same attempt in other words."""
        result = attempt.result
        if result.opaque or result.verb in ("note", "wait", "hand over", "finish"):
            return NEW
        latest: tuple[Attempt, ...] = ()
        # The results of these differ a little each time, so they are not among the `alike`.
        is_search = result.verb == "read" and " " in attempt.request
        if len(attempt.request) < BRIEF and (is_search or result.verb == "change"):
            latest = self._latest.get(tool, ())
            remember(self._latest, tool, (*latest, attempt)[-_VARIANTS:])
        for before in (*reversed(alike), *reversed(latest)):
            is_candidate = before.result.index >= self._progress.change and before.request != attempt.request
            if (
                is_candidate
                and before.action.step != attempt.action.step
                and (weight := weight_of_variant(before, attempt, self._similarity))
            ):
                reason = max(self._progress.person, self._progress.effect) > before.result.index
                is_excused = reason and not attempt.culprits
                return self._again(before, attempt, min(weight, DOUBTFUL) if is_excused else weight)
        return NEW

    def _again(self, before: Attempt, attempt: Attempt, weight: float) -> Novelty:
        novelty = again(before.result.novelty, before.action, attempt.action, weight, before.request == attempt.request)
        return replace(novelty, is_paced=self._progress.pause > before.result.index)

    def _note_progress(self, attempt: Attempt, novelty: Novelty, is_news: bool) -> None:
        result, progress = attempt.result, self._progress
        if result.failed or novelty.times > 1:
            return
        if result.verb not in ("note", "wait", "hand over"):
            progress.attempt = result.index
        if result.verb in ("change", "steer"):
            progress.change = result.index
        elif result.verb == "run":
            progress.effect = result.index
        if result.verb != "hand over" and (is_news or result.verb == "read") and outcomes.informs(result):
            progress.news = result.index

    def _with_streak(self, novelty: Novelty, attempt: Attempt, is_redone: bool) -> Novelty:
        result = attempt.result
        if result.verb in ("note", "wait"):
            return novelty
        if not is_redone or result.outcome in ("pending", "busy"):
            self._streaks.pop(result.branch, None)
            return novelty
        streak = (*self._streaks.get(result.branch, ()), attempt.action)[-KEPT_REPEATS:]
        remember(self._streaks, result.branch, streak)
        return replace(novelty, streak=streak)
