"""The newer stacks: teams, an agent that writes code, and each one's own limit."""

import asyncio
import contextlib

import agent_framework as microsoft
import claude_agent_sdk as claude
import pydantic_ai
import smolagents
import strands
from agent_framework.openai import OpenAIChatCompletionClient
from google import adk
from google.adk.agents import RunConfig, SequentialAgent
from google.adk.runners import InMemoryRunner
from stacks import search_flights
from strands.models.openai import OpenAIModel
from strands.multiagent import GraphBuilder, Swarm
from trip import MODEL, RESEARCHER, REVIEWER, TASK

ROLES = [("researcher", RESEARCHER), ("reviewer", REVIEWER)]


def strands_agents():
    tools, model = [strands.tool(search_flights)], OpenAIModel(model_id=MODEL)
    return [strands.Agent(model, tools=tools, system_prompt=prompt, name=name) for name, prompt in ROLES]


def adk_agents():
    options = {"model": "gemini-2.5-flash", "tools": [search_flights]}
    return [adk.Agent(name=name, instruction=prompt, **options) for name, prompt in ROLES]


def pydantic_agent():
    return pydantic_ai.Agent(f"openai-chat:{MODEL}", name="researcher", tools=[search_flights])


async def teams():
    graph = GraphBuilder()
    graph.add_edge(*(graph.add_node(agent, agent.name) for agent in strands_agents()))
    await graph.build().invoke_async(TASK)
    await Swarm(strands_agents()).invoke_async(TASK)

    client = OpenAIChatCompletionClient(model=MODEL)
    first, second = (microsoft.Agent(client, prompt, name=name, tools=[search_flights]) for name, prompt in ROLES)
    await microsoft.WorkflowBuilder(start_executor=first).add_edge(first, second).build().run(TASK)

    await InMemoryRunner(SequentialAgent(name="team", sub_agents=adk_agents())).run_debug(TASK)

    async def ask_researcher(input: str) -> str:
        return (await pydantic_agent().run(input)).output

    options = {"name": "reviewer", "instructions": REVIEWER, "tools": [ask_researcher]}
    await pydantic_ai.Agent(f"openai-chat:{MODEL}", **options).run(TASK)

    smolagents.CodeAgent([smolagents.tool(search_flights)], smolagents.OpenAIModel(MODEL), name="coder").run(TASK)


async def limits():
    with contextlib.suppress(pydantic_ai.UsageLimitExceeded):
        await pydantic_agent().run(TASK, usage_limits=pydantic_ai.UsageLimits(request_limit=1))
    smolagents.ToolCallingAgent([smolagents.tool(search_flights)], smolagents.OpenAIModel(MODEL), max_steps=1).run(TASK)
    await strands_agents()[0].invoke_async(TASK, limits={"turns": 1})
    with contextlib.suppress(Exception):
        await InMemoryRunner(adk_agents()[0]).run_debug(TASK, run_config=RunConfig(max_llm_calls=1))
    with contextlib.suppress(Exception):
        [_ async for _ in claude.query(prompt=TASK, options=claude.ClaudeAgentOptions(tools=[], max_turns=1))]


asyncio.run(teams())
asyncio.run(limits())
