"""`paused.py NAME`: an agent searches and books. First a person has to approve the booking, then nobody has."""

import asyncio
import sys
import uuid
from typing import TypedDict

from trip import MODEL, TASK, search_flights


def book_flight(flight: str) -> str:
    """Books a flight."""
    return f"{flight} is booked."


async def langgraph(asks):
    from langchain.agents import create_agent
    from langchain.agents.middleware import HumanInTheLoopMiddleware
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import Command

    options = {"middleware": [HumanInTheLoopMiddleware({"book_flight": asks})], "checkpointer": InMemorySaver()}
    agent = create_agent(ChatOpenAI(model=MODEL), [search_flights, book_flight], name="researcher", **options)
    thread = {"configurable": {"thread_id": f"trip-{uuid.uuid4()}"}}
    if "__interrupt__" in agent.invoke({"messages": [("user", TASK)]}, thread):
        agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), thread)


async def langgraph_fields(asks):
    """A state without messages, and a stream that is left at the interrupt."""
    from langchain_core.tools import tool
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, StateGraph
    from langgraph.types import Command, interrupt

    class State(TypedDict):
        flights: str
        task: str

    def search(state):
        return {"flights": tool(search_flights).invoke("Lyon")}

    def book(state):
        if not asks or interrupt("Book it?") == "Go ahead.":
            tool(book_flight).invoke("U24411")

    graph = StateGraph(State).add_sequence([search, book]).add_edge(START, "search").compile(InMemorySaver())
    thread = {"configurable": {"thread_id": f"fields-{uuid.uuid4()}"}}
    if any("__interrupt__" in update for update in graph.stream({"task": TASK}, thread)):
        graph.invoke(Command(resume="Go ahead."), thread)


async def openai_agents(asks, streams=False):
    from agents import Agent, Runner, RunState, function_tool

    async def run(given):
        result = Runner.run_streamed(agent, given) if streams else await Runner.run(agent, given)
        if streams:
            [event async for event in result.stream_events()]
        return result

    tools = [function_tool(search_flights), function_tool(book_flight, needs_approval=asks)]
    agent = Agent(name="researcher", model=MODEL, tools=tools)
    if (result := await run(TASK)).interruptions:
        state = await RunState.from_string(agent, result.to_state().to_string())  # as another process would get it
        state.approve(state.get_interruptions()[0])
        await run(state)


async def openai_agents_streamed(asks):
    await openai_agents(asks, streams=True)


async def pydantic_ai(asks):
    from pydantic_ai import Agent, DeferredToolRequests, Tool

    tools = [search_flights, Tool(book_flight, requires_approval=asks)]
    agent = Agent(f"openai-chat:{MODEL}", tools=tools, output_type=[str, DeferredToolRequests])
    if isinstance((result := await agent.run(TASK)).output, DeferredToolRequests):
        approved = result.output.build_results(approve_all=True)
        await agent.run(message_history=result.all_messages(), deferred_tool_results=approved)


async def strands(asks):
    from strands import Agent, tool
    from strands.hooks import BeforeToolCallEvent
    from strands.models.openai import OpenAIModel

    agent = Agent(OpenAIModel(model_id=MODEL), tools=[tool(search_flights), tool(book_flight)])
    agent.hooks.add_callback(
        BeforeToolCallEvent, lambda event: asks and event.tool_use["name"] == "book_flight" and event.interrupt("ok")
    )
    for waiting in (await agent.invoke_async(TASK)).interrupts or ():
        await agent.invoke_async([{"interruptResponse": {"interruptId": waiting.id, "response": "yes"}}])


async def agent_framework(asks):
    from agent_framework import Agent, Message, tool
    from agent_framework.openai import OpenAIChatCompletionClient

    booking = tool(book_flight, approval_mode="always_require" if asks else "never_require")
    agent = Agent(OpenAIChatCompletionClient(model=MODEL), tools=[search_flights, booking])
    session = agent.create_session()
    for waiting in (await agent.run(TASK, session=session)).user_input_requests:
        await agent.run(Message("user", [waiting.to_function_approval_response(True)]), session=session)


async def google_adk(asks):
    from google.adk.agents import Agent
    from google.adk.runners import InMemoryRunner
    from google.adk.tools import FunctionTool
    from google.genai.types import FunctionResponse, Part, UserContent

    tools = [search_flights, FunctionTool(book_flight, require_confirmation=asks)]
    runner = InMemoryRunner(Agent(name="researcher", model="gemini-2.5-flash", tools=tools))
    whose = {"user_id": "ada", "session_id": f"adk-{asks}"}
    for event in await runner.run_debug(TASK, quiet=True, **whose):
        for waiting in event.long_running_tool_ids or ():
            answer = FunctionResponse(id=waiting, name="adk_request_confirmation", response={"confirmed": True})
            [_ async for _ in runner.run_async(new_message=UserContent([Part(function_response=answer)]), **whose)]


for asks in (True, False):
    asyncio.run(globals()[sys.argv[1]](asks))
