"""The `openai` client: Chat Completions and Responses, sync and async, streamed and raw."""

import sys
from collections.abc import Iterator

from mast_tracer.frameworks import stainless
from mast_tracer.frameworks.openai_api import OpenAIExchange
from mast_tracer.patching import HookedCall, Hooks

hooks = Hooks()


def _request_of(client: str, base: str) -> str:
    """An instrumentation that came first has put its wrapper on the client, from where it calls the unhooked base."""
    overridden = "request" in vars(getattr(sys.modules["openai"], client, object))
    return f"openai:{client}.request" if overridden else f"openai._base_client:{base}.request"


@hooks.on(_request_of("OpenAI", "SyncAPIClient"), _request_of("AsyncOpenAI", "AsyncAPIClient"))
def _request(call: HookedCall) -> Iterator[None]:
    return stainless.request(call, OpenAIExchange, ("/chat/completions", "/responses"))


hooks.on("openai._streaming:Stream.__init__", "openai._streaming:AsyncStream.__init__")(stainless.open_stream)
