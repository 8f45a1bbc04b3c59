"""`stopped.py NAME`: a turn that the guard stops, then another on the state that the framework kept."""

import asyncio
import inspect
import sys

from trip import MODEL, RESEARCHER, TASK, search_flights

import mast_tracer


async def langgraph():
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.memory import InMemorySaver

    agent = create_agent(ChatOpenAI(model=MODEL), [search_flights], checkpointer=InMemorySaver())
    return lambda text: agent.invoke({"messages": [("user", text)]}, {"configurable": {"thread_id": "t"}})


async def openai_agents():
    from agents import Agent, Runner, SQLiteSession, function_tool

    agent, session = Agent(name="researcher", model=MODEL, tools=[function_tool(search_flights)]), SQLiteSession("s")
    return lambda text: Runner.run(agent, text, session=session)


async def autogen():
    from autogen_agentchat.agents import AssistantAgent
    from autogen_agentchat.conditions import TextMessageTermination
    from autogen_agentchat.teams import RoundRobinGroupChat
    from autogen_ext.models.openai import OpenAIChatCompletionClient

    agent = AssistantAgent("researcher", OpenAIChatCompletionClient(model=MODEL), tools=[search_flights])
    team = RoundRobinGroupChat([agent], termination_condition=TextMessageTermination("researcher"))
    return lambda text: team.run(task=text)


async def ag2():
    from ag2 import Agent, MemoryStream
    from ag2.config import OpenAIConfig

    agent, stream = Agent("researcher", config=OpenAIConfig(model=MODEL), tools=[search_flights]), MemoryStream()
    return lambda text: agent.ask(text, stream=stream)


async def ag2_classic():
    from autogen import ConversableAgent, register_function

    agent = ConversableAgent("researcher", llm_config={"config_list": [{"model": MODEL}]})
    desk = ConversableAgent("desk", human_input_mode="NEVER", is_termination_msg=lambda message: message["content"])
    register_function(search_flights, caller=agent, executor=desk, description="Lists flights.")
    return lambda text: desk.initiate_chat(agent, message=text, clear_history=False)


async def pydantic_ai():
    from pydantic_ai import Agent, capture_run_messages

    agent, history = Agent(f"openai-chat:{MODEL}", tools=[search_flights]), []

    async def turn(text):
        with capture_run_messages() as messages:
            try:
                await agent.run(text, message_history=list(history))
            finally:
                history[:] = messages

    return turn


async def smolagents():
    from smolagents import CodeAgent, OpenAIModel

    agent = CodeAgent([], OpenAIModel(MODEL))
    return lambda text: agent.run(text, reset=False)


async def strands():
    from strands import Agent, tool
    from strands.models.openai import OpenAIModel

    return Agent(OpenAIModel(model_id=MODEL), tools=[tool(search_flights)]).invoke_async


async def agent_framework():
    from agent_framework import Agent
    from agent_framework.openai import OpenAIChatCompletionClient

    client = OpenAIChatCompletionClient(model=MODEL)
    agent = Agent(client, RESEARCHER, tools=[search_flights], require_per_service_call_history_persistence=True)
    session = agent.create_session()
    return lambda text: agent.run(text, session=session)


async def google_adk():
    from google.adk.agents import Agent
    from google.adk.runners import InMemoryRunner

    return InMemoryRunner(Agent(name="researcher", model="gemini-2.5-flash", tools=[search_flights])).run_debug


async def claude_agent_sdk():
    import claude_agent_sdk as sdk

    @sdk.tool("search_flights", "Lists flights.", {"city": str})
    async def served(arguments):
        return {"content": [{"type": "text", "text": search_flights(**arguments)}]}

    servers = {"trip": sdk.create_sdk_mcp_server("trip", tools=[served])}
    client = sdk.ClaudeSDKClient(
        sdk.ClaudeAgentOptions(mcp_servers=servers, tools=[], allowed_tools=["mcp__trip__search_flights"])
    )
    await client.connect()

    async def turn(text):
        await client.query(text)
        async for _ in client.receive_response():
            pass

    return turn


async def main():
    turn = await globals()[sys.argv[1]]()
    for text in (TASK, "Then just tell me what you know."):
        try:
            if inspect.isawaitable(pending := turn(text)):
                await pending
        except mast_tracer.RunStopped:
            print("The guard stopped it.")


mast_tracer.init(stop_on=["1.3"])
asyncio.run(main())
