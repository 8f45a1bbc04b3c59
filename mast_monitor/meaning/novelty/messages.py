"""The novelty of a message."""

from collections import deque
from dataclasses import replace

from mast_monitor.meaning.novelty.progress import Progress, again, remember
from mast_monitor.meaning.outcomes import reports_failure
from mast_monitor.meaning.said import said
from mast_monitor.meaning.speech import Act
from mast_monitor.meaning.text import BRIEF, read, rewords, whole
from mast_monitor.steps import NEW, Action, Fact, Novelty, Step

_COMPARED = 6  # of a speaker's own latest messages, for rewording
_HUMAN_REPEATS = 3
_DOCUMENT = 1000
_LEAST_WORK = 20
_ECHO, _ECHOES = 100, 7  # characters at the end of a message, and how often they stand in it

_Speaker = tuple[int, str, str | None]


class Messages:
    def __init__(self, progress: Progress, similarity: float) -> None:
        self._progress = progress
        self._similarity = similarity
        self._by_text: dict[tuple[_Speaker, str], Step] = {}
        self._latest: dict[_Speaker, tuple[Step, ...]] = {}
        self._news: deque[Step] = deque(maxlen=24)  # messages unlike any before them

    def add_request(self, step: Step) -> Novelty:
        """People repeat themselves too, but only a program sends nothing, a bare error, or one text time after time."""
        before = self._previous(step) if step.text else None
        novelty = _again(before, step) if before else NEW
        is_program = novelty.times > (_HUMAN_REPEATS if step.agent == "user" else 1) and novelty.is_verbatim
        if step.text is None or not (
            step.text == "" or is_program or (len(step.legible) < BRIEF and reports_failure(step.legible))
        ):
            self._progress.person = step.index
        return novelty

    def add(self, step: Step) -> Novelty:
        text = whole(step.text, step.truncated)
        if text is not None and not text.strip():
            return Novelty(is_new=False)
        before = self._previous(step) if text else None
        if before is None:
            self._news.append(step)
            if not self._is_excuse(step):
                self._progress.message = step.index
            return NEW
        if not self._moved_on(before, step):
            return _again(before, step)
        # It does not count as a repeat, but keeps its history: one answer to several requests is a failure too.
        return replace(_again(before, step), times=1, waste=1)

    def _previous(self, step: Step) -> Step | None:
        speaker, text = (step.branch, step.agent, step.to), step.text or ""
        before, latest = self._by_text.get((speaker, text)), self._latest.get(speaker, ())
        if not (step.opaque or step.truncated or step.has(Fact.SCHEDULED)):
            later = (each for each in reversed(latest) if before is None or each.index > before.index)
            before = next((each for each in later if rewords(each.legible, text, self._similarity)), before)
        if before:  # two rewordings of one message need not be like each other
            index = before.index
            before = next((each for each in reversed(latest) if _repeats(each, index)), before)
        remember(self._by_text, (speaker, text), step)
        remember(self._latest, speaker, (*latest, step)[-_COMPARED:])
        return before

    def _moved_on(self, before: Step, step: Step) -> bool:
        progress = self._progress
        if max(progress.change, progress.answer, progress.person) > before.index:
            return True
        for news in reversed(self._news):
            if news.index <= before.index:
                break
            if len(step.legible) < _DOCUMENT if news.agent == step.agent else not _is_setback(news):
                return True
        return False

    def _is_excuse(self, step: Step) -> bool:
        """Whether a message only passes the work on. It matters only once there is a hand-over to repeat."""
        if not self._progress.hands_over or not step.legible or len(step.legible) > BRIEF:
            return False
        others = read(" ".join(agent for _, agent, _ in self._latest if agent != step.agent)).stems
        return not others.isdisjoint(read(step.legible).stems) or _is_setback(step)


def _repeats(step: Step, index: int) -> bool:
    return any(action.step == index for action in step.novelty.repeats)


def _is_setback(step: Step) -> bool:
    return len(step.legible) <= 2 * BRIEF and said(step).likely(Act.FAILS | Act.QUITS | Act.REFUSES) is not None


def _again(before: Step, step: Step) -> Novelty:
    return again(before.novelty, _saying(before), _saying(step), 1, before.text == step.text)


def _saying(step: Step) -> Action:
    return Action("", "say", step.text, step.index, step.agent, step.span_id, step.text or "")


def is_small_talk(step: Step) -> bool:
    """Whether a message only thanks, agrees or takes leave."""
    text = step.legible
    if not text or len(text) > 2 * BRIEF or "```" in text:
        return False
    words, polite = said(step), Act.CLOSES | Act.CONSENTS | Act.APPROVES
    return words.only(polite) and bool(words.sure(polite)) and not words.sure(Act.ASKS | Act.INSTRUCTS)


def repeats_itself(text: str) -> bool:
    """Whether a long message has degenerated into one passage, over and over, up to its end."""
    if len(text) < _DOCUMENT:
        return False
    ending = text[-2 * _ECHO : -_ECHO]
    return text.count(ending, -8 * _DOCUMENT) >= _ECHOES and sum(map(str.isalpha, ending)) > _ECHO // 4


def is_same_work(first: Step, again: Step) -> bool:
    """Whether a message delivers the same code or text, at most under a new lead-in."""
    before, after = whole(first.legible, first.truncated), whole(again.legible, again.truncated)
    if not before or not after or len(after) < _LEAST_WORK:
        return False
    if after.endswith(before) and len(after) - len(before) < 2 * _LEAST_WORK:
        return True
    return (
        "```" in after
        and read(after).is_whole
        and len(code := read(after).code) >= _LEAST_WORK
        and code == read(before).code
    )
