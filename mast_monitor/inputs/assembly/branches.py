"""Which line of work a model call belongs to. Steps of different lines never count as repeating each other."""

from dataclasses import dataclass

from rapidfuzz.distance import Postfix, Prefix

from mast_monitor.common.forgetting import Index
from mast_monitor.inputs.assembly.ledger import Entry, Ledger, Speaker
from mast_monitor.inputs.assembly.sent import content_of
from mast_monitor.inputs.dialects.observation import Kind, Observation

_SHORTEST_TEMPLATE = 40
_CLOCK_JITTER_NS = 2_000_000  # JavaScript rounds start times to the millisecond


@dataclass(slots=True)
class ModelCall:
    """A model call, placed in the run."""

    observation: Observation
    speaker: Speaker
    branch: int = 0
    anchor: Entry | None = None  # the last reply in its history that is known
    caller: str | None = None  # for a sub-agent's first call, the agent whose tool it runs in
    is_restart: bool = False  # the same opening is sent again, after work on it had gone further

    @property
    def opening(self) -> tuple[Speaker, tuple[str | None, ...]]:
        return self.speaker, tuple(message.text for message in self.observation.inputs)

    def follows(self, reply: Entry) -> bool:
        """The reply is this speaker's, earlier in the same line of work."""
        is_own = reply.speaker == self.speaker and reply.message.branch == self.branch
        return is_own and not _ran_beside(self.observation, reply)


class Branches:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._count = 0
        self._last_reply: Index[int, Entry] = Index()
        self._sub_agents: Index[tuple[int, Speaker], int] = Index()  # by the position of the request
        self._openings: Index[object, Entry] = Index()
        self._last_prompt: Index[Speaker, str] = Index()
        self._last_call: Index[Speaker, tuple[Entry, int, object]] = Index()  # its history's length and end

    def place(self, model_call: ModelCall, has_own_prompt: bool) -> None:
        """`has_own_prompt`: the call's last message neither repeats nor quotes a step."""
        if model_call.anchor:
            model_call.branch = model_call.anchor.message.branch
        elif request := self._waiting_request(model_call):
            model_call.caller = request.message.name or "assistant"
            model_call.branch = self._sub_agents.get((request.position, model_call.speaker)) or self._new()
            self._sub_agents[request.position, model_call.speaker] = model_call.branch
        elif (
            self._last_reply and model_call.observation.parent_id is None and model_call.observation.kind is Kind.MODEL
        ):
            model_call.branch = self._new()  # another conversation, joined to this one by a call id that was used again
        elif self._fills_same_template(model_call) and has_own_prompt:
            model_call.branch = self._new()
        last = self._last_reply.get(model_call.branch)
        if last and last is not model_call.anchor and _ran_beside(model_call.observation, last):
            model_call.branch = self._new()
        elif model_call.anchor is None and not model_call.caller and not self._ledger.open_calls:
            earlier = self._openings.get(model_call.opening)
            model_call.is_restart = (
                earlier is not None and earlier.is_continued and earlier.message.branch == model_call.branch
            )

    def note_reply(self, model_call: ModelCall, reply: Entry) -> None:
        reply.speaker = model_call.speaker
        self._last_reply[model_call.branch] = reply
        sent = model_call.observation.inputs
        self._last_call[model_call.speaker] = reply, len(sent), content_of(sent[-1]) if sent else None
        if model_call.anchor is None and sent:
            self._openings[model_call.opening] = reply

    def reply_continued_by(self, model_call: ModelCall) -> tuple[Entry, int] | None:
        """The speaker's last reply and its index, if this call sends that reply's history and then a reply."""
        reply, length, last = self._last_call.get(model_call.speaker) or (None, 0, None)
        history = model_call.observation.inputs
        goes_on = 0 < length < len(history) and history[length].role == "assistant"
        return (reply, length) if reply and goes_on and content_of(history[length - 1]) == last else None

    def _new(self) -> int:
        self._last_reply.get(0)  # so that a snapshot keeps the main line, however many others have come since
        self._count += 1
        return self._count

    def _waiting_request(self, model_call: ModelCall) -> Entry | None:
        """A conversation that begins while another agent waits for a tool is taken to run inside that tool."""
        _, request = next(reversed(self._ledger.open_calls.values()), (None, None))
        return request if request and request.speaker not in (None, model_call.speaker) else None

    def _fills_same_template(self, model_call: ModelCall) -> bool:
        """One call for each item of a list: the prompts are alike, and often the replies."""
        text = model_call.observation.inputs[-1].text or ""
        previous = self._last_prompt.get(model_call.speaker)
        self._last_prompt[model_call.speaker] = text
        if previous is None:
            return False
        shared = Prefix.similarity(previous, text) + Postfix.similarity(previous, text)
        return model_call.speaker[1] is not None or shared >= max(_SHORTEST_TEMPLATE, len(text) // 2)


def _ran_beside(observation: Observation, reply: Entry) -> bool:
    overlap = (reply.message.time_ns or 0) - observation.start_ns
    return overlap > min(_CLOCK_JITTER_NS, (observation.end_ns - observation.start_ns) // 2)
