"""The researcher on each stack: `WAYS='plain stream' stacks.py NAME`. None of them knows of the tracer."""

import asyncio
import json
import os
import sys

from trip import MODEL, RESEARCHER, TASK
from trip import search_flights as search

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
ABOUT = {"name": "search_flights", "description": "Lists flights."}


def search_flights(city: str) -> str:
    """Lists flights.

    Args:
        city: Where to.
    """
    return search(city)


def anthropic(stream):
    from anthropic import Anthropic

    messages, history = Anthropic().messages, [{"role": "user", "content": TASK}]
    request = {"model": "m", "max_tokens": 99, "system": RESEARCHER, "tools": [ABOUT | {"input_schema": SCHEMA}]}
    while True:
        if stream:
            with messages.stream(messages=history, **request) as events:
                reply = events.get_final_message()
        else:
            reply = messages.create(messages=history, **request)
        if reply.stop_reason != "tool_use":
            return
        [use] = reply.content
        result = {"type": "tool_result", "tool_use_id": use.id, "content": search(**use.input)}
        history += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": [result]}]


async def google_genai(stream):
    from google import genai

    client = genai.Client()
    config = {
        "system_instruction": RESEARCHER,
        "tools": [search_flights],
        "automatic_function_calling": {"maximum_remote_calls": 99},
    }
    if stream:
        async for _ in await client.aio.models.generate_content_stream(model="m", contents=TASK, config=config):
            pass
    else:
        client.chats.create(model="m", config=config).send_message(TASK)


async def litellm(stream):
    import litellm

    history = [{"role": "system", "content": RESEARCHER}, {"role": "user", "content": TASK}]
    request = {"messages": history, "tools": [{"type": "function", "function": ABOUT | {"parameters": SCHEMA}}]}
    while True:
        if stream:
            chunks = await litellm.acompletion(
                "anthropic/m", stream=True, stream_options={"include_usage": True}, **request
            )
            response = litellm.stream_chunk_builder([chunk async for chunk in chunks])
        else:
            response = litellm.completion(MODEL, **request)
        if not (reply := response.choices[0].message).tool_calls:
            return
        [use] = reply.tool_calls
        history += [
            reply,
            {"role": "tool", "tool_call_id": use.id, "content": search(**json.loads(use.function.arguments))},
        ]


async def pydantic_ai(stream):
    from pydantic_ai import Agent

    researcher = Agent(f"openai-chat:{MODEL}", instructions=RESEARCHER, tools=[search_flights])
    if stream:
        async with researcher.run_stream(TASK) as result:
            await result.get_output()
    else:
        await researcher.run(TASK)


def smolagents(stream):
    from smolagents import OpenAIModel, ToolCallingAgent, tool

    agent = ToolCallingAgent(
        [tool(search_flights)], OpenAIModel(MODEL), name="researcher", instructions=RESEARCHER, max_steps=99
    )
    steps = agent.run(TASK, stream=stream)
    list(steps)


async def strands(stream):
    from strands import Agent, tool
    from strands.models.openai import OpenAIModel

    agent = Agent(
        OpenAIModel(model_id=MODEL), tools=[tool(search_flights)], system_prompt=RESEARCHER, name="researcher"
    )
    if stream:
        async for _ in agent.stream_async(TASK):
            pass
    else:
        agent(TASK)


async def agent_framework(stream):
    from agent_framework import Agent
    from agent_framework.openai import OpenAIChatCompletionClient

    agent = Agent(OpenAIChatCompletionClient(model=MODEL), RESEARCHER, name="researcher", tools=[search_flights])
    if stream:
        async for _ in agent.run(TASK, stream=True):
            pass
    else:
        await agent.run(TASK)


async def google_adk(stream):
    from google.adk.agents import Agent, RunConfig
    from google.adk.agents.run_config import StreamingMode
    from google.adk.runners import InMemoryRunner
    from google.genai.types import UserContent

    runner = InMemoryRunner(
        Agent(name="researcher", model="gemini-2.5-flash", instruction=RESEARCHER, tools=[search_flights])
    )
    session = await runner.session_service.create_session(app_name=runner.app_name, user_id="ada")
    config = RunConfig(streaming_mode=StreamingMode.SSE if stream else StreamingMode.NONE)
    async for _ in runner.run_async(
        user_id="ada", session_id=session.id, new_message=UserContent(TASK), run_config=config
    ):
        pass


async def claude_agent_sdk(stream):
    import claude_agent_sdk as sdk

    @sdk.tool("search_flights", "Lists flights.", {"city": str})
    async def served(arguments):
        return {"content": [{"type": "text", "text": search(**arguments)}]}

    options = sdk.ClaudeAgentOptions(
        system_prompt=RESEARCHER,
        mcp_servers={"trip": sdk.create_sdk_mcp_server("trip", tools=[served])},
        tools=[],
        allowed_tools=["mcp__trip__search_flights"],
    )
    if stream:
        async with sdk.ClaudeSDKClient(options) as client:
            await client.query(TASK)
            async for _ in client.receive_response():
                pass
    else:
        async for _ in sdk.query(prompt=TASK, options=options):
            pass


def work(name, stream=False):
    if (pending := globals()[name](stream)) is not None:
        asyncio.run(pending)


if __name__ == "__main__":
    for way in os.environ["WAYS"].split():
        work(sys.argv[1], stream=way == "stream")
