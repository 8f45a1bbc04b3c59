"""The novelty of an action together with its result."""

from dataclasses import dataclass, replace

from mast_monitor.meaning import outcomes
from mast_monitor.meaning.actions import values_of
from mast_monitor.meaning.actions.commands import pauses
from mast_monitor.meaning.actions.written import CODE
from mast_monitor.meaning.novelty.progress import KEPT_REPEATS, NEVER, Progress, again, remember
from mast_monitor.meaning.text import BRIEF, likeness, read, rewords, swaps_item, whole
from mast_monitor.steps import NEW, Action, Novelty, Step

# What a repeat counts for. At the default limit, a loop takes 3, 4, 5 or 7 times.
_PLAIN, _LIKELY, _DOUBTFUL, _FAINT = 1.0, 0.67, 0.5, 0.34
_ROUTINE = 30  # characters: a result this short costs nothing to fetch again
_BARE_REQUEST = 20
_VARIANTS = 4
_SAME_HITS = 0.6
_SAME_PROGRAM = 0.6
_LONG_REQUEST = 12  # stems


@dataclass(slots=True)
class _Attempt:
    action: Action
    request: str
    result: Step
    gist: str  # of a failure its cause, else the result

    @property
    def values(self) -> str:
        return values_of(self.request)


class Attempts:
    def __init__(self, progress: Progress, similarity: float) -> None:
        self._progress = progress
        self._similarity = similarity
        self._by_request: dict[tuple[str, str], _Attempt] = {}
        self._by_outcome: dict[tuple[str, int], tuple[_Attempt, ...]] = {}
        self._searches: dict[str, tuple[_Attempt, ...]] = {}
        self._streaks: dict[int, tuple[Action, ...]] = {}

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
        attempt = _Attempt(action, action.request, result, outcomes.cause(text) if result.failed else text)
        # A brief that is passed on is the same action whoever passes it.
        is_shared = action.tool == CODE or (action.verb == "hand over" and len(action.request) > BRIEF // 4)
        tool = (
            action.tool
            if is_shared and action.tool != CODE
            else f"{result.branch} {is_shared or action.agent} {action.tool}"
        )
        key = (tool, 0 if result.outcome == "empty" else outcomes.rough_key(attempt.gist))
        alike = self._by_outcome.get(key, ())
        same = self._by_request.get((tool, attempt.request))
        is_known = same is not None and _has_same_outcome(same, attempt)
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
        self._searches.clear()
        self._streaks.clear()

    def _is_quiet_since(self, before: _Attempt) -> bool:
        return max(self._progress.change, self._progress.effect, self._progress.person) < before.result.index

    def _repeat(self, before: _Attempt, attempt: _Attempt) -> Novelty:
        if before.action.step == attempt.action.step:  # parallel calls are one decision
            return before.result.novelty
        if weight := self._weight(before, attempt):
            return self._again(before, attempt, weight)
        return Novelty(is_new=False)

    def _weight(self, before: _Attempt, attempt: _Attempt) -> float:
        """What doing the same again counts for, given what happened meanwhile. 0: it had a good reason."""
        since, progress, result = before.result.index, self._progress, attempt.result
        if progress.change > since:
            return 0
        if result.verb == "hand over":
            is_passed_on = before.action.agent != attempt.action.agent
            return _PLAIN if is_passed_on or max(progress.message, progress.person, progress.news) < since else 0
        is_routine = not result.failed and (len(attempt.gist) < _ROUTINE or result.verb != "read")
        if progress.person > since:
            return 0 if is_routine else _PLAIN if _culprits(attempt) else _LIKELY
        if progress.effect > since:
            return 0 if is_routine else _LIKELY if result.verb == "read" else _DOUBTFUL
        if is_routine and max(progress.attempt, progress.message if result.verb == "run" else NEVER) > since:
            return _DOUBTFUL if result.verb in ("change", "check") and len(attempt.request) > _BARE_REQUEST else 0
        return _PLAIN

    def _variant(self, tool: str, alike: tuple[_Attempt, ...], attempt: _Attempt) -> Novelty:
        """Another request than before may still be the same attempt in other words."""
        result = attempt.result
        if result.opaque or result.verb in ("note", "wait", "hand over", "finish"):
            return NEW
        searches: tuple[_Attempt, ...] = ()
        if result.verb == "read" and " " in attempt.request and len(attempt.request) < BRIEF:
            searches = self._searches.get(tool, ())
            remember(self._searches, tool, (*searches, attempt)[-2:])
        for before in (*reversed(alike), *reversed(searches)):
            is_candidate = before.result.index >= self._progress.change and before.request != attempt.request
            if (
                is_candidate
                and before.action.step != attempt.action.step
                and (weight := self._likeness(before, attempt))
            ):
                reason = max(self._progress.person, self._progress.effect) > before.result.index
                is_excused = reason and not _culprits(attempt)
                return self._again(before, attempt, min(weight, _DOUBTFUL) if is_excused else weight)
        return NEW

    def _likeness(self, before: _Attempt, attempt: _Attempt) -> float:
        result, first, second = attempt.result, before.values, attempt.values
        is_same = before.result.outcome == result.outcome == "empty" or _has_same_outcome(before, attempt)
        if is_same and result.failed:
            return _same_error(first, second, attempt)
        if result.verb == "read" or result.outcome == "empty":
            is_phrase = " " in second.strip() or read(second).is_unspaced
            if not (is_phrase and rewords(first, second, self._similarity)):
                return 0
            if "\n" in second or "-" in second or "/" in second:  # a command with other flags asks something else
                return _DOUBTFUL if is_same else 0
            return _PLAIN if is_same else _LIKELY if likeness(before.gist, attempt.gist) >= _SAME_HITS else 0
        if result.verb == "change" and before.gist != attempt.gist and likeness(first, second) == 1:
            is_duplicate = outcomes.is_same_outcome(before.gist, attempt.gist, any_figure=True)
            return _PLAIN if is_duplicate and not swaps_item(first, second) else 0  # each copy gets an id of its own
        # A short result is an acknowledgement, which is the same for any action.
        is_variant = is_same and len(attempt.gist) > BRIEF and likeness(first, second) >= _SAME_PROGRAM
        return _DOUBTFUL if is_variant and not swaps_item(first, second) else 0

    def _again(self, before: _Attempt, attempt: _Attempt, weight: float) -> Novelty:
        novelty = again(before.result.novelty, before.action, attempt.action, weight, before.request == attempt.request)
        return replace(novelty, is_paced=self._progress.pause > before.result.index)

    def _note_progress(self, attempt: _Attempt, novelty: Novelty, is_news: bool) -> None:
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

    def _with_streak(self, novelty: Novelty, attempt: _Attempt, is_redone: bool) -> Novelty:
        result = attempt.result
        if result.verb in ("note", "wait"):
            return novelty
        if not is_redone or result.outcome in ("pending", "busy"):
            self._streaks.pop(result.branch, None)
            return novelty
        streak = (*self._streaks.get(result.branch, ()), attempt.action)[-KEPT_REPEATS:]
        remember(self._streaks, result.branch, streak)
        return replace(novelty, streak=streak)


def _has_same_outcome(before: _Attempt, attempt: _Attempt) -> bool:
    result = attempt.result
    if result.opaque or (attempt.request in ("", "{}") and len(attempt.gist) < _ROUTINE * 2 and not result.failed):
        return before.gist == attempt.gist  # a time or an id on its own is what was asked for
    creates = result.verb in ("change", "hand over") and len(attempt.request) > _BARE_REQUEST and not result.failed
    return outcomes.is_same_outcome(before.gist, attempt.gist, creates and before.request == attempt.request)


def _culprits(attempt: _Attempt) -> set[str]:
    """The ids of the request that its error names. No wait and no person makes such an error go away."""
    shared = read(attempt.gist).words & read(attempt.values).words if attempt.result.failed else ()
    return {word for word in shared if len(word) > 2 and not word.isalpha()} if len(attempt.gist) < BRIEF else set()


def _same_error(first: str, second: str, attempt: _Attempt) -> float:
    """An error as plain as "not found" fits any item. One that names the culprit, or a program's own, does not."""
    a, b = read(first), read(second)
    if outcomes.TRACEBACK in attempt.result.legible:
        return _PLAIN
    if not _culprits(attempt).isdisjoint(a.words) and not (
        outcomes.reports_nothing(attempt.gist) and swaps_item(first, second)
    ):
        return _PLAIN
    if outcomes.reports_nothing(attempt.gist):
        return _FAINT if rewords(first, second, _SAME_PROGRAM) else 0
    if min(len(a.stems), len(b.stems)) >= _LONG_REQUEST and likeness(first, second) >= _SAME_PROGRAM:
        return _LIKELY
    return 0 if swaps_item(first, second) else _DOUBTFUL
