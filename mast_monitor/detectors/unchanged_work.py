from collections import deque
from collections.abc import Iterable
from dataclasses import replace

from mast_monitor.detectors.base import Detector, Failure, Signal, quote
from mast_monitor.detectors.settings import Policy
from mast_monitor.meaning.novelty.messages import is_same_work
from mast_monitor.meaning.said import said, said_in
from mast_monitor.meaning.speech import Act
from mast_monitor.meaning.text import BRIEF, read
from mast_monitor.steps import Fact, Run, Step

_WINDOW = 8

_UNCHANGED = Failure("", "{agent} redid its work after {reviewer}'s review, and it came out the same.")
_IGNORED = Failure("", "{reviewer} asked for a change, and {agent} answered with the same work as before.")


class _AfterReview(Detector):
    """Finds work that comes back from a review as it went in."""

    def __init__(self, run: Run, settings: Policy) -> None:
        super().__init__(run, settings)
        self._recent: deque[Step] = deque(maxlen=_WINDOW)

    def observe(self, step: Step) -> Iterable[Signal]:
        if step.kind == "result" and not (step.failed and step.has(Fact.SCHEDULED)):
            self._recent.clear()  # posting code again after it ran is no answer to a review
        if step.kind not in ("speech", "person"):
            return
        between: list[Step] = []
        for earlier in reversed(self._recent) if step.kind == "speech" else ():
            if earlier.agent == step.agent:
                is_reply = earlier.to == step.to or any(each.agent == step.to for each in between)
                if between and is_reply and is_same_work(earlier, step) and not _stands_firm(step):
                    review = next((each for each in between if _asks_for_change(each, step)), None)
                    for signal in self.judge(earlier, review, step) if review else ():
                        yield replace(signal, pattern=step.agent)
                break
            between.append(earlier)
        self._recent.append(step)

    def judge(self, first: Step, review: Step, again: Step) -> Iterable[Signal]:
        raise NotImplementedError


def _stands_firm(work: Step) -> bool:
    lead_in = work.legible.partition("```")[0] if "```" in work.legible or not read(work.legible).code else ""
    return said_in(lead_in).sure(Act.REFUSES | Act.OBJECTS | Act.QUITS) is not None


def _asks_for_change(review: Step, work: Step) -> bool:
    words, code = said(review), read(work.legible).code
    if code and read(review.legible).code == code and len(review.legible) < len(work.legible) + 50:
        return False  # an echo
    if words.sure(Act.OBJECTS):
        return True
    if not code or (len(review.legible) < BRIEF and words.likely(Act.APPROVES)):
        return bool(words.likely(Act.OBJECTS)) and len(review.legible) < BRIEF and not words.likely(Act.APPROVES)
    # In any language, a long remark on code in a round of review asks for something.
    return bool(words.likely(Act.OBJECTS | Act.INSTRUCTS)) or (
        len(review.legible) >= BRIEF and work.has(Fact.SCHEDULED)
    )


class UnchangedWork(_AfterReview):
    """After a review, an agent delivers its code or document again, unchanged. The second time is enough here.

    **Stays silent for:** any change to the code, however small; work restated after it was approved or run; an author
    who says that it stays as it is; short messages.
    """

    name = "unchanged-work"
    mode = "1.3"
    remedy = "Put the review into the author's prompt, and end the rounds when one of them changes nothing."

    def judge(self, first: Step, review: Step, again: Step) -> Iterable[Signal]:
        if review.kind != "person" and (len(again.legible) >= BRIEF or read(again.legible).code):
            signal = _UNCHANGED.at(
                first, quote(first), quote(again), sure=_is_plain(review, again), reviewer=review.agent
            )
            yield replace(signal, repeats=(first.index, again.index))


class IgnoredCorrection(_AfterReview):
    """Another agent or a person asks for a change, and the next version is the same as the last.

    Where the request for a change is not plain, the finding is a suspicion.

    **Stays silent for:** any change to the work; an approval with a remark; a refusal repeated to a person.
    """

    name = "ignored-correction"
    mode = "2.5"
    reads_session = True

    def judge(self, first: Step, review: Step, again: Step) -> Iterable[Signal]:
        asked = quote(review, said(review).likely(Act.OBJECTS | Act.INSTRUCTS))
        yield _IGNORED.at(
            again, quote(first), asked, quote(again), sure=_is_plain(review, again), reviewer=review.agent
        )


def _is_plain(review: Step, work: Step) -> bool:
    if review.kind == "person" and said(work).likely(Act.FAILS | Act.QUITS | Act.REFUSES | Act.ASKS):
        return False
    return bool(said(review).sure(Act.OBJECTS)) or (
        bool(read(work.legible).code)
        and review.kind != "person"
        and (
            work.has(Fact.SCHEDULED)
            or (bool(said(review).sure(Act.INSTRUCTS | Act.FAILS)) and not said(review).likely(Act.APPROVES))
        )
    )
