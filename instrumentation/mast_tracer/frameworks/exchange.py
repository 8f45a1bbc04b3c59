"""One call of a model client, in any API. Under a framework's hook it only counts tokens."""

import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import wrapt

from mast_tracer import host_provider, implicit
from mast_tracer.branches import current_branch
from mast_tracer.content import field_of
from mast_tracer.frameworks.chat_format import tokens
from mast_tracer.history import ChatMessage, History, Offer, continuation_key, note_earlier_turns
from mast_tracer.losses import contained
from mast_tracer.patching import HookedCall
from mast_tracer.recorder import ToolRequest
from mast_tracer.runs import Run, current_agent, current_run, in_model_call, open_run

_Self = TypeVar("_Self", bound="Exchange")


class Exchange:
    """A subclass reads one API. The reply and the model span are each sent once, however the call ends."""

    def __init__(self, run: Run, model: object, started_ns: int) -> None:
        self.reading = False
        self._run, self._agent, self._model, self._started_ns = run, current_agent.get(), model, started_ns
        self._messages: list[ChatMessage] | None = None  # None: it is reported, here or by someone else
        self._tools: dict[str, str] = {}
        self._offer = Offer()
        self._branch = current_branch.get()
        self._unfinished = threading.Lock()
        self._usage: object = None
        self._text: list[str] = []
        self._calls: dict[object, dict[str, Any]] = {}  # of a stream: each with its id, name and pieces of arguments

    @staticmethod
    def messages_of(request: dict[str, Any]) -> list[ChatMessage]:
        raise NotImplementedError

    @staticmethod
    def tools_of(request: dict[str, Any]) -> Iterator[tuple[Any, Any]]:
        """Each one's name and description."""
        raise NotImplementedError

    @staticmethod
    def tools_allowed(request: dict[str, Any], offered: int) -> int | None:
        """Of how many the model must call one. None if it may answer in words."""
        choice = request.get("tool_choice") or request.get("function_call")
        if field_of(field_of(choice, "function") or choice, "name"):
            return 1
        return offered if (field_of(choice, "type") or choice) in ("required", "any") else None

    @staticmethod
    def append(request: dict[str, Any], text: str) -> None:
        """Adds a user's message, and leaves the program's own list as it is."""
        request["messages"] = [*request["messages"], {"role": "user", "content": text}]

    def read_body(self, body: object) -> None:
        raise NotImplementedError

    def read_chunk(self, chunk: object) -> None:
        raise NotImplementedError

    @classmethod
    def begin(cls: type[_Self], call: HookedCall, request: dict[str, Any], model: object) -> _Self | None:
        """None if an outer hook counts the call. The guard stops the run here, or adds its advice to `request`."""
        run, exchange = call.take_turn(), None
        if not in_model_call.get():
            exchange = cls(run, model, call.started_ns) if run else cls._reported(call, request, model)
            call.set(in_model_call, True)
        agent = exchange._agent if exchange else current_agent.get()
        if (run := open_run()) and (advice := run.take_nudge(agent)):
            cls.append(request, advice)
            run.report_nudge(agent, advice)
        return exchange

    @classmethod
    def _reported(cls: type[_Self], call: HookedCall, request: dict[str, Any], model: object) -> _Self:
        messages, named = cls.messages_of(request), current_agent.get()
        continued = request.get("previous_response_id") or continuation_key(messages)
        run = open_run() or implicit.runs.for_request(messages, continued)
        run.checkpoint()
        if request.get("previous_response_id"):
            run.mark_resumed()
        note_earlier_turns(run, messages)
        call.set(current_run, run)
        if host_provider.stamp_run_ids():
            host_provider.adopt_model_span(run)
        history = run.state(History)
        agent = named or history.name_agent(messages)
        call.work_as(run, agent)
        if not named and (branch := history.branch_continued(continued)) is not None:
            call.set(current_branch, branch)
        history.report_request(run, agent, messages)
        exchange = cls(run, model, call.started_ns)
        exchange._agent, exchange._messages = agent, messages
        exchange._tools = {name: about if isinstance(about, str) else "" for name, about in cls.tools_of(request)}
        exchange._offer = Offer(len(exchange._tools), cls.tools_allowed(request, len(exchange._tools)) == 1)
        return exchange

    def _reply(self, reply: ChatMessage, response_id: str | None = None) -> None:
        messages, self._messages = self._messages, None
        if messages is None:
            return
        requests = tuple(each._replace(description=self._tools.get(each.name, "")) for each in reply.requests)
        outer = current_branch.set(self._branch)  # a stream is read after its call has returned
        try:
            history = self._run.state(History)
            history.report_reply(
                self._run,
                self._agent or "assistant",
                messages,
                reply._replace(requests=requests),
                response_id,
                self._offer,
            )
        finally:
            current_branch.reset(outer)

    def _reply_from_pieces(self, finish_reason: object) -> None:
        calls = (
            ToolRequest(call["id"], call["name"], "".join(call["arguments"]) or "{}") for call in self._calls.values()
        )
        self._reply(ChatMessage("assistant", "".join(self._text), tuple(calls), finish_reason=finish_reason))

    def await_stream(self, response: Any = None) -> None:
        """A stream ends at its last chunk, when its HTTP response is closed, or at the latest with the run."""
        self._run.before_end.add(self.finish)
        for name in ("close", "aclose") if response is not None else ():
            setattr(response, name, self._finishing(getattr(response, name)))

    def _finishing(self, close: Callable[[], Any]) -> Callable[[], Any]:
        def finish_and_close() -> Any:
            if not self.reading:  # the client also closes on reaching the end, with chunks still to hand out
                self.finish()
            return close()

        return finish_and_close

    def finish(self, error: BaseException | None = None) -> None:
        if not self._unfinished.acquire(blocking=False):
            return
        with contained:
            self._run.before_end.discard(self.finish)
            if any(self._text):
                self._reply(ChatMessage("assistant", "".join(self._text)))
            self._messages = None
            used = tokens(self._usage)
            self._run.model_call(self._agent, self._model, *used, error=error, started_ns=self._started_ns)


class Chunks(wrapt.ObjectProxy):  # type: ignore[type-arg]
    """Stands in for a stream's private iterator, so the program keeps the very stream that the client made."""

    def __init__(self, chunks: Any, exchange: Exchange) -> None:
        super().__init__(chunks)
        self._self_exchange = exchange

    def __iter__(self) -> Any:
        return self

    def __aiter__(self) -> Any:
        return self

    def __next__(self) -> Any:
        self._self_exchange.reading = True
        try:
            return self._self_read(next(self.__wrapped__))
        except BaseException as end:
            self._self_exchange.finish(None if isinstance(end, StopIteration) else end)
            raise

    async def __anext__(self) -> Any:
        self._self_exchange.reading = True
        try:
            return self._self_read(await anext(self.__wrapped__))
        except BaseException as end:
            self._self_exchange.finish(None if isinstance(end, StopAsyncIteration) else end)
            raise

    def _self_read(self, chunk: Any) -> Any:
        self._self_exchange.reading = False
        with contained:
            self._self_exchange.read_chunk(chunk)
        return chunk
