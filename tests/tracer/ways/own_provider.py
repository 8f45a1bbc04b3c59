"""Stacks with telemetry of their own, imported before `init()`, beside a provider that prints its spans."""

import asyncio

from agent_framework import Agent
from agent_framework.openai import OpenAIChatCompletionClient
from anthropic import Anthropic
from litellm import completion as complete
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
from trip import MODEL, TASK

import mast_tracer

provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter()))
trace.set_tracer_provider(provider)
mast_tracer.init()


async def main():
    await Agent(OpenAIChatCompletionClient(model=MODEL)).run(TASK)


asyncio.run(main())
question = [{"role": "user", "content": TASK}]
complete("anthropic/m", question)
Anthropic().messages.create(model="m", max_tokens=99, messages=question)
