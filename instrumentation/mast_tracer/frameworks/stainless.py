"""The `openai` and `anthropic` clients come from one generator, and send and stream in the same way."""

from collections.abc import Iterator

from mast_tracer.frameworks.exchange import Chunks, Exchange
from mast_tracer.patching import HookedCall

_WAITING = "_mast_tracer_exchange"  # set on an HTTP response whose stream the program has yet to open


def request(call: HookedCall, api: type[Exchange], paths: tuple[str, ...]) -> Iterator[None]:
    """Every way to call a model passes here, with the request already turned into plain data."""
    options = call.arg(2, "options")
    body = options.json_data
    if not isinstance(body, dict) or not str(options.url).partition("?")[0].endswith(paths):
        return
    if (exchange := api.begin(call, body, body.get("model"))) is None:
        return
    yield
    result = call.result
    if call.error is not None:
        exchange.finish(call.error)
    elif hasattr(result, "__stream__"):
        exchange.await_stream(result.response)
        result._iterator = Chunks(result._iterator, exchange)
    elif (raw := getattr(result, "http_response", None)) is not None and (body.get("stream") or not raw.is_closed):
        exchange.await_stream(raw)
        setattr(raw, _WAITING, exchange)
    else:
        exchange.read_body(result if raw is None else raw.json())
        exchange.finish()


def open_stream(call: HookedCall) -> Iterator[None]:
    yield
    stream = call.instance
    if (exchange := vars(stream.response).pop(_WAITING, None)) is not None:
        stream._iterator = Chunks(stream._iterator, exchange)
