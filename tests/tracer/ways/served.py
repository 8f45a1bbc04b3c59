"""`served.py NAME`: the `openai` client under OpenInference, inside spans of the app's own."""

import contextlib
import os
import sys
import threading
import time
from functools import partial

import openai
from openinference.instrumentation.openai import OpenAIInstrumentor
from opentelemetry import propagate
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.trace import set_span_in_context

provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(os.environ["MAST_ENDPOINT"] + "/v1/traces")))
OpenAIInstrumentor().instrument(tracer_provider=provider)
tracer = provider.get_tracer("app")
AGENT = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "support"}


def work(tool=lambda: "Error: the order is locked"):
    client, messages = openai.OpenAI(max_retries=0), [{"role": "user", "content": "Where is my order?"}]
    tools = [{"type": "function", "function": {"name": "get_order"}}]
    ask = partial(client.chat.completions.create, model="m", tools=tools)
    while (said := ask(messages=messages).choices[0].message).tool_calls:
        messages += [said, {"role": "tool", "tool_call_id": said.tool_calls[0].id, "content": tool()}]


def agent(context=None, **given):
    with tracer.start_as_current_span("invoke_agent support", context, attributes=AGENT):
        work(**given)


def background():
    def slow():
        time.sleep(2)  # well past the collector's grace
        return "It is at the Lyon depot."

    with tracer.start_as_current_span("POST /ask") as handler:
        worker = threading.Thread(target=agent, args=[set_span_in_context(handler)], kwargs={"tool": slow})
    worker.start()
    worker.join()


def remote():
    caller = propagate.extract({"traceparent": f"00-{os.urandom(16).hex()}-{os.urandom(8).hex()}-01"})
    agent(caller, tool=lambda: {}["depot"])


with contextlib.suppress(KeyError, openai.APIError):
    globals()[sys.argv[1]]()
