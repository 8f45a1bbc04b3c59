from collections import deque
from collections.abc import Iterable
from dataclasses import replace

from mast_monitor.detectors.base import Detector, Failure, Signal, quote_result
from mast_monitor.detectors.settings import Policy, matches
from mast_monitor.findings import Severity
from mast_monitor.meaning.actions.commands import works_in_batches
from mast_monitor.meaning.actions.names import watches
from mast_monitor.meaning.actions.written import CODE
from mast_monitor.meaning.novelty.sameness import is_same_outcome
from mast_monitor.meaning.outcomes import cause, is_settled, is_system_fault, reports_nothing
from mast_monitor.meaning.said import said, said_in
from mast_monitor.meaning.speech import Act
from mast_monitor.meaning.text import BRIEF
from mast_monitor.steps import Action, Fact, Run, Step

_WINDOW = 64
_BACK_OFF = 4  # further tries that a passing fault earns where the agent pauses between them; without pauses, one
_DOUBT = 4  # times the limit, where repeating an action may be its use
_ACKNOWLEDGEMENT = 40

_SAME_ERROR = Failure(
    "error",
    "{agent} {did} {times} times with the same error{cycle}.",
    "Have the tool's error say what to change, and stop the agent in code after the second like failure.",
)
_SAME_RESULT = Failure(
    "result",
    "{agent} {did} {times} times with the same result{cycle}.",
    "Keep the result in the agent's context, and answer a repeated call with a note that nothing has changed.",
)
_SAME_CHANGE = Failure(
    "change",
    "{agent} {did} {times} times, though it had worked the first time{cycle}.",
    "Make the tool idempotent, and have its result say plainly that the action is done.",
)
_PASSED_ON = Failure(
    "hand over",
    "The same work was handed on {times} times, first by {agent}, and nobody did it{cycle}.",
    "Give the case one owner, and limit in code how often it may be handed on.",
)
_REDONE = Failure(
    "redone",
    "{agent} made {times} calls in a row that it had made before, with the same results.",
    "Keep earlier results in the agent's context, also when that is shortened.",
)
_CIRCLING = Failure(
    "circling",
    "{agent} came back {times} times to earlier actions, and each ended as it had before.",
    "Have the agent keep notes of what it has tried, and keep those in its context.",
)
_BROKEN_TOOL = Failure(
    "broken",
    "{agent} called {tool} in {times} turns running, and it failed in the same way each time.",
    "Repair the tool or what it depends on. Until then, take it from the agent and tell people that it is down.",
)
_NEVER_RUN = Failure(
    "never run",
    "{agent} requested {tool} {times} times, and it was never run.",
    "Register the tool with the agent that executes calls, and give every call a result.",
)


class RepeatedCall(Detector):
    """An action comes for the third time with the same outcome, and nothing has changed between.

    It may be the same call or command, a query in other words, changed code that dies of the same error, a cycle of
    calls, edits or hand-overs, a brief that is passed down unchanged, or a request that is never run. Four calls in a
    row that were all made before count too. Times and ids in a result are ignored. A repeat that may have had a reason,
    such as a person's turn, is a suspicion at the third time and an alarm a little later. A tool that fails in the same
    way in four turns running counts too, whatever its arguments.

    **Stays silent for:** paging that shows new content; one tool or query template on other items; a read or a test
    after a real change; polling a job that says it is running, up to `poll_limit`; a key that is pressed several times;
    a write in batches; three runs of a test that passes; three tries at a timeout or a rate limit, or six with pauses;
    `exempt_tools`; results that were not captured.
    """

    name = "repeated-call"
    mode = "1.3"
    reads_session = True
    needs = ("tool arguments", "tool results")

    def __init__(self, run: Run, settings: Policy) -> None:
        super().__init__(run, settings)
        self._unanswered: deque[Action] = deque(maxlen=_WINDOW)
        self._repeated: deque[Action] = deque(maxlen=_WINDOW)
        self._returns: deque[Action] = deque(maxlen=_WINDOW)
        self._turn = 0
        self._failures: dict[str, tuple[int, tuple[Step, ...]]] = {}  # by tool: its last turn, and one from each

    def observe(self, step: Step) -> Iterable[Signal]:
        if step.kind == "person" or step.has(Fact.NEW_TURN):
            self._turn += 1
        if step.kind == "call":
            return [signal for action in step.actions for signal in self._on_request(action)]
        if step.kind in ("result", "person"):
            self._unanswered.clear()
        if step.kind != "result":
            return ()
        broken = self._on_outcome(step) if step.failed or self._failures else []
        repeated = self._on_repeat(step) if step.novelty.times > 1 or step.novelty.streak else ()
        signals = [*broken, *repeated]
        for signal in signals:  # these have a finding of their own
            self._returns = deque((each for each in self._returns if each.step not in signal.repeats), _WINDOW)
        return () if self._is_exempt(step.tool) else signals or (() if step.novelty.is_new else self._on_return(step))

    def _on_return(self, result: Step) -> list[Signal]:
        """Each return may have had its reason, such as a change in between. Many of them suggest a long cycle."""
        if result.outcome in ("pending", "busy") or not (result.failed or result.verb in ("change", "read")):
            return []
        self._returns.append(result.actions[0])
        if len(self._returns) < self.settings.repeat_limit:
            return []
        signal = _CIRCLING.loop(list(self._returns), severity="info", times=len(self._returns))
        return [replace(signal, key="circling", repeats=())]

    def _on_outcome(self, result: Step) -> list[Signal]:
        """Whatever it is asked, a tool fails alike for each of a person's requests."""
        turn, failures = self._failures.pop(result.tool, (0, ()))
        if not result.failed or result.tool == CODE or reports_nothing(result.legible) or len(self._failures) > _WINDOW:
            return []
        is_alike = failures and is_same_outcome(cause(failures[-1].legible), cause(result.legible), any_figure=True)
        if not (is_alike and self._turn - turn <= 1):
            turn, failures = -1, ()
        failures = failures if turn == self._turn else (*failures[-_WINDOW:], result)
        self._failures[result.tool] = self._turn, failures
        if turn == self._turn or len(failures) <= self.settings.repeat_limit:
            return []
        calls = [each.actions[0] for each in failures]
        details = {"tool": result.tool, "times": len(calls)}
        is_sure = calls[-1].request == calls[-2].request or is_system_fault(cause(result.legible))
        severity: Severity = "warning" if is_sure else "info"
        return [_BROKEN_TOOL.loop(calls, quote_result(result), severity=severity, key=result.tool, **details)]

    def _on_request(self, action: Action) -> Iterable[Signal]:
        asked = (action.tool, action.request, action.agent)
        same = [each for each in self._unanswered if (each.tool, each.request, each.agent) == asked]
        if action.request is None or (same and same[-1].step == action.step):  # parallel calls are one decision
            return
        self._unanswered.append(action)
        if len(same) + 1 >= self.settings.repeat_limit and not self._is_exempt(action.tool):
            yield _NEVER_RUN.loop(
                [*same, action], severity="warning", key=action.tool, tool=action.tool, times=len(same) + 1
            )

    def _on_repeat(self, result: Step) -> Iterable[Signal]:
        novelty, usual = result.novelty, self.settings.repeat_limit
        self._repeated.append(result.actions[0])
        if (novelty.times < usual and len(novelty.streak) < usual) or not (limit := self._limit(result)):
            return
        # A cycle is named by all of its tools, so that it is the same loop whichever of them was seen first.
        since = novelty.repeats[-2].step if novelty.repeats else novelty.streak[0].step - 1
        lap = sorted({each.tool for each in self._repeated if each.step > since})
        if novelty.times >= limit:
            severity: Severity = "critical" if novelty.waste >= 3 * usual else "warning"
            did = (
                f"called {result.tool}"
                if result.tool != CODE
                else "ran code"
                if result.asked_at is not None
                else "fetched one page"
            )
            yield _kind_of(result).loop(
                novelty.repeats,
                *([quote_result(result)] if result.text else []),
                severity=severity if novelty.waste >= limit else "info",
                key=" ".join(lap),
                did=did,
                times=novelty.times,
                cycle=f", in a cycle of {', '.join(lap)}" if len(lap) > 1 else "",
            )
        elif limit == usual and len(streak := novelty.streak) >= usual:
            severity = "warning" if len(streak) > usual else "info"
            yield _REDONE.loop(streak, severity=severity, key=" ".join(lap), times=len(streak))

    def _is_exempt(self, tool: str) -> bool:
        return bool(self.settings.exempt_tools) and matches(tool, self.settings.exempt_tools)

    def _limit(self, result: Step) -> int:
        usual, is_paced = self.settings.repeat_limit, result.novelty.is_paced
        if result.outcome == "busy":
            return usual + (_BACK_OFF if is_paced else 1)
        if result.outcome == "failed":
            return usual
        is_brief = len(result.legible) <= BRIEF
        drains = result.verb == "change" and is_brief and works_in_batches(result.actions[0].request or "")
        if (
            result.outcome == "pending"
            or is_paced
            or drains
            or (is_brief and said_in(result.legible).likely(Act.WAITS))
        ):
            return max(usual, self.settings.poll_limit)
        if self.grounds.request and said(self.grounds.request).likely(Act.REPEATS):
            is_plain = result.verb != "change" and said(self.grounds.request).sure(Act.REPEATS)
            return max(usual, self.settings.poll_limit) if is_plain else usual * 2
        if result.verb == "steer" and len(result.legible) < 2 * _ACKNOWLEDGEMENT:  # it may have gone further, unseen
            return usual * (_DOUBT if len(result.legible) < _ACKNOWLEDGEMENT else 2)
        return usual * _DOUBT if is_brief and watches(result.tool) and not is_settled(result.legible) else usual


def _kind_of(result: Step) -> Failure:
    if result.failed:
        return _SAME_ERROR
    if result.verb == "change" and result.novelty.is_verbatim and result.tool != CODE and len(result.legible) < BRIEF:
        return _SAME_CHANGE
    return _PASSED_ON if result.verb == "hand over" else _SAME_RESULT
