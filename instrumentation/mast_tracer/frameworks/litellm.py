"""LiteLLM's `completion` and `acompletion`, whichever provider answers them."""

from collections.abc import Iterator

from mast_tracer.frameworks.openai_api import OpenAIExchange
from mast_tracer.patching import HookedCall, Hooks

hooks = Hooks()
_EXCHANGE = "_mast_tracer_exchange"
_STREAM = "litellm.litellm_core_utils.streaming_handler:CustomStreamWrapper"


@hooks.on("litellm:completion", "litellm:acompletion")
def _complete(call: HookedCall) -> Iterator[None]:
    request = {"messages": call.arg(1, "messages"), "tools": call.kwargs.get("tools")}
    request["tool_choice"] = call.kwargs.get("tool_choice")
    exchange = OpenAIExchange.begin(call, request, call.arg(0, "model"))
    if len(call.args) > 1:
        call.args = (call.args[0], request["messages"], *call.args[2:])
    elif "messages" in call.kwargs:
        call.kwargs["messages"] = request["messages"]
    if exchange is None:
        return
    yield
    if hasattr(call.result, "__anext__"):
        exchange.await_stream()
        setattr(call.result, _EXCHANGE, exchange)
    else:
        exchange.read_body(call.result)
        exchange.finish(call.error)


@hooks.on(f"{_STREAM}.__next__", f"{_STREAM}.__anext__")
def _next_chunk(call: HookedCall) -> Iterator[None]:
    if (exchange := vars(call.instance).get(_EXCHANGE)) is None:
        return
    yield
    if call.error is None:
        exchange.read_chunk(call.result)
    else:
        exchange.finish(None if isinstance(call.error, StopIteration | StopAsyncIteration) else call.error)
