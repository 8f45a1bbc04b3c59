"""Grounding: what the run's results and people have shown so far, for claims to be held against."""

from collections import deque
from itertools import islice

from mast_monitor.meaning import outcomes
from mast_monitor.meaning.actions import final_answer, values_of
from mast_monitor.meaning.actions.commands import also_checks, only_lints, verb_of_operation
from mast_monitor.meaning.actions.written import CODE
from mast_monitor.meaning.text import SCAN_LIMIT, read, split
from mast_monitor.steps import Fact, Run, Step

_SOURCES = 200
_CHANGES = 16
_LOOK_BACK = 3
_MOST_SOUGHT = 12
_INVENTED = 0.2
_MAY_CHANGE = ("change", "run", "steer", "hand over")


class Grounds:
    """It is up to date with a step before any detector sees that step."""

    def __init__(self, run: Run, is_partial: bool) -> None:
        self.request: Step | None = None  # a person's latest turn, or the opening
        self.shows_tools = False  # so what it does not show did not happen
        self.open_calls = 0  # a call whose result is not in the run may have done anything
        self.is_partial = is_partial  # what it has not seen, such as earlier turns, may hold anything
        self.changes: deque[Step] = deque(maxlen=_CHANGES)  # the results of actions that may have changed something
        self.failed_change: Step | None = None  # until the same tool works
        self.evidence: Step | None = None  # the latest result that told the run something
        self.setbacks: deque[Step] = deque(maxlen=_CHANGES)  # the failed and empty results since
        self.results: deque[Step] = deque(maxlen=_CHANGES)  # since the request
        self.check: Step | None = None  # the result of the latest test, build or program
        self.has_run = False  # anything that could have been a test
        self.tools: deque[str] = deque(maxlen=_SOURCES)  # that have answered
        self._sources: deque[str] = deque([run.task or ""], maxlen=_SOURCES)

    @property
    def request_text(self) -> str:
        return self.request.legible if self.request else ""

    def begin_turn(self) -> None:
        self.is_partial = self.is_partial or self.open_calls > 0
        self.open_calls, self.request, self.check = 0, None, None
        self.setbacks.clear()
        self.results.clear()

    def add(self, step: Step) -> None:
        if step.kind == "result":
            self._add_result(step)
        elif step.kind == "call":
            self.shows_tools = True
            self.open_calls += sum(action.verb != "finish" for action in step.actions)
        elif step.kind == "person" or step.has(Fact.REQUEST):
            self.request = step
            self.results.clear()
            self._sources.append(step.legible)
        elif step.role == "system":
            self._sources.append(step.legible)
        self.shows_tools = self.shows_tools or step.has(Fact.ALL_TOOL_USE_SHOWN)

    def _add_result(self, result: Step) -> None:
        self.shows_tools = True
        verb = result.verb
        if verb in ("finish", "note"):
            self.open_calls = max(0, self.open_calls - (verb == "note"))
            return
        self.open_calls = max(0, self.open_calls - 1)
        self.is_partial = self.is_partial or (not result.legible and result.text != "" and not result.failed)
        informs = outcomes.informs(result)
        if informs or result.verb != "run" or result.failed:  # else the agent printed its own words
            self._sources.append(result.legible)
        self.results.append(result)
        self.tools.append(result.tool)
        checks = verb == "check" or (verb == "change" and also_checks(result.actions[0].request or ""))
        self.has_run = (
            self.has_run
            or checks
            or verb in ("run", "hand over")
            or result.tool == CODE
            or outcomes.reports_passing_tests(result.legible)
        )
        if verb in _MAY_CHANGE:
            self._add_change(result)
        if informs and not result.has(Fact.NO_OUTPUT):
            self.evidence = result
            self.setbacks.clear()
        elif result.failed or result.outcome == "empty":
            self.setbacks.append(result)
        # Where a command of several parts has failed, its check may not have run.
        is_check = checks and (verb == "check" or not result.failed)
        if not self._leaves_tests_red(result) if is_check else self._may_be_a_check(result):
            self.check = result

    def _add_change(self, result: Step) -> None:
        if result.failed:
            self.failed_change = result
        else:
            self.changes.append(result)
            if self.failed_change and self.failed_change.tool == result.tool:
                self.failed_change = None

    def _leaves_tests_red(self, result: Step) -> bool:
        """A linter that passes says nothing of a test that has just failed."""
        if result.failed or not (red := self.check) or not red.failed or self.changed_since(red.index):
            return False
        linted, lints = (only_lints(f"{each.tool} {each.actions[0].request}") for each in (red, result))
        return lints and not linted and outcomes.reports_failing_tests(red.legible)

    def _may_be_a_check(self, result: Step) -> bool:
        if result.verb != "read" and outcomes.reports_failing_tests(result.legible):
            return True
        if self.check and self.check.failed and not result.failed and outcomes.reports_passing_tests(result.legible):
            return True  # as when the tests ran elsewhere
        is_program = result.verb == "run" and (result.tool == CODE or outcomes.TRACEBACK in result.legible)
        is_retry = self.check is not None and self.check.verb == "run" and result.tool == self.check.tool
        return is_program or (is_retry and result.verb == "run")

    def recent_failure(self) -> Step | None:
        """Also where a result or two of little use have come since."""
        latest = (each for each in islice(reversed(self.results), _LOOK_BACK) if each.failed)
        return self.setbacks[-1] if self.setbacks else next(latest, None)

    def would_show_calls(self, step: Step) -> bool:
        """A transcript holds them all, while a tool's spans may be missing."""
        return self.shows_tools or step.span_id is None

    def changed_since(self, index: int) -> bool:
        return bool(self.changes) and self.changes[-1].index > index

    def names_a_change(self, claim: str) -> bool:
        """Whether a claim shares a word with a change that worked: its tool, its arguments or its result."""
        stems = read(claim).stems
        done = (f"{each.tool} {each.actions[0].request} {each.legible}" for each in self.changes)
        return any(not stems.isdisjoint(read(text).stems) for text in done)

    def may_have_changed(self, identifier: str) -> bool:
        name = identifier.rpartition("/")[2]
        texts = (text for each in reversed(self.changes) for text in (each.actions[0].request or "", each.legible))
        return len(self.changes) == _CHANGES or any(text.find(name, 0, 8 * SCAN_LIMIT) >= 0 for text in texts)

    def names_only(self, claim: str, failure: Step) -> bool:
        """Whether a claim has the verb of a failed command, and no change that worked has it."""
        worked = {verb for each in self.changes for verb in _verbs_of(each)}
        return any(word.startswith(verb) for verb in _verbs_of(failure) - worked for word in read(claim).words)

    def was_asked_about(self, name: str) -> bool:
        return self.request is not None and name in self.request.legible

    def was_told(self, claim: str) -> bool:
        """Whether a claim may pass on a state that was looked up: the result has a word of it that the call had not."""
        if (found := self.evidence) is None:
            return False
        asked = read(f"{found.tool} {found.actions[0].request}").stems
        return bool((read(claim).stems & read(values_of(found.legible)).stems) - asked)

    def lacks(self, text: str, shortest: int = 3) -> list[str]:
        """The figures and ids in a text that no result, person or prompt has given. Nothing, if that can't be known."""
        if self.is_partial or len(self._sources) == _SOURCES:
            return []
        sought = sorted(figure for figure in read(text).figures if len(figure) >= shortest)[:_MOST_SOUGHT]
        return [figure for figure in sought if not self.mentions(figure) and not self.mentions(_plain(figure))]

    def is_unsourced(self, text: str) -> bool:
        """Whether a good part of the names and figures in a text come from nowhere."""
        names = sorted(name for name in read(text).names if len(name) > 2)[: 3 * _MOST_SOUGHT]
        return bool(names) and self._share_known(names) <= 1 - _INVENTED

    def _share_known(self, words: list[str]) -> float:
        if self.is_partial or len(self._sources) == _SOURCES:
            return 1
        unknown = words
        for source in reversed(self._sources):
            text = source[: 8 * SCAN_LIMIT].lower()
            if not (unknown := [word for word in unknown if word not in text]):
                break
        return 1 - len(unknown) / len(words)

    def supports(self, answer: Step) -> bool:
        """Whether most words of a short final answer stand in a result. Of a long one, that can't be told."""
        words = split(text := final_answer(answer))
        if not 0 < len(words) <= _MOST_SOUGHT:
            return True
        new_names = list(read(text).names - read(self.request_text).words)
        return self._share_known(words) > 0.5 and not (len(new_names) > 1 and self._share_known(new_names) < 0.5)

    def mentions(self, words: str) -> bool:
        return any(source.find(words, 0, 8 * SCAN_LIMIT) >= 0 for source in self._sources)


def _verbs_of(result: Step) -> set[str]:
    request = result.actions[0].request or ""
    words = [] if request[:1] == "{" else split(request[:100])[:3]  # tools share verbs such as `update`
    return {word for word in words if len(word) > 3 and verb_of_operation(word) == "change"}


def _plain(figure: str) -> str:
    """1,200.00 may have been 1200."""
    return figure.replace(",", "").removesuffix(".00").removesuffix(".0")
