"""`own_telemetry.py NAME`: a stack's own spans, without the tracer. The environment also holds its code's options."""

import asyncio
import json
import os
import sys

import stacks
from opentelemetry import _logs, trace
from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import SimpleLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from trip import MODEL, TASK, search_flights


def option(name):
    return os.environ[name] == "True"


def litellm():
    import litellm

    litellm.callbacks, litellm.turn_off_message_logging = ["otel"], option("turn_off_message_logging")

    async def logged():
        await stacks.litellm(stream="LITELLM_OTEL_V2" in os.environ)  # which traces only async calls
        await asyncio.sleep(1)  # it logs in the background

    asyncio.run(logged())


def pydantic_ai():
    from pydantic_ai import Agent, InstrumentationSettings

    Agent.instrument_all(InstrumentationSettings(include_content=option("include_content")))
    stacks.work("pydantic_ai")


def ag2():
    from ag2 import Agent
    from ag2.config import OpenAIConfig
    from ag2.middleware.builtin import TelemetryMiddleware

    telemetry = TelemetryMiddleware(capture_content=option("capture_content"))
    agent = Agent("researcher", config=OpenAIConfig(model=MODEL), tools=[search_flights], middleware=[telemetry])
    asyncio.run(agent.ask(TASK))


def openai_under(package):
    from importlib import import_module

    from openai import OpenAI

    import_module(package).OpenAIInstrumentor().instrument()
    history, tools = [{"role": "user", "content": TASK}], [{"type": "function", "function": stacks.ABOUT}]
    create = OpenAI().chat.completions.create
    while (reply := create(model=MODEL, messages=history, tools=tools).choices[0].message).tool_calls:
        [use] = reply.tool_calls
        result = search_flights(**json.loads(use.function.arguments))
        history += [reply.to_dict(), {"role": "tool", "tool_call_id": use.id, "content": result}]


spans, logs = TracerProvider(), LoggerProvider()
spans.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(), schedule_delay_millis=600_000))
logs.add_log_record_processor(SimpleLogRecordProcessor(OTLPLogExporter()))
trace.set_tracer_provider(spans)
_logs.set_logger_provider(logs)
name = sys.argv[1]
with trace.get_tracer("app").start_as_current_span("task"):
    if "." in name:
        openai_under(name)
    else:
        globals().get(name, lambda: stacks.work(name))()
