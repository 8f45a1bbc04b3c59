"""`conversations.py NAME TALKS_JSON`: a support agent holds each talk, with one trace for each turn."""

import json
import sys

EXAMPLES = [{"role": "user", "content": "Is it late?"}, {"role": "assistant", "content": "No, it is on time."}]
TOOLS = ("search_help", "get_order", "cancel_order", "verify_identity", "issue_refund")
results = []


def langgraph(session):
    from langchain.agents import create_agent
    from langchain_core.tools import StructuredTool
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.memory import InMemorySaver

    def answer(about: str) -> str:
        return results[-1]

    tools = [StructuredTool.from_function(answer, name=name, description=name) for name in TOOLS]
    agent = create_agent(ChatOpenAI(model="m"), tools, name="support", checkpointer=InMemorySaver())
    return lambda asked: agent.invoke({"messages": [("user", asked)]}, {"configurable": {"thread_id": session}})


def openai(session):
    """It has examples in its prompt, and keeps only the text of earlier turns."""
    from openai import OpenAI

    import mast_tracer

    client, kept = OpenAI(), list(EXAMPLES)
    tools = [{"type": "function", "function": {"name": name}} for name in TOOLS]

    def turn(asked):
        kept.append({"role": "user", "content": asked})
        messages = list(kept)
        with mast_tracer.run(asked, session=session):
            while (reply := client.chat.completions.create(model="m", messages=messages, tools=tools)) and (
                calls := (said := reply.choices[0].message).tool_calls
            ):
                messages += [said, {"role": "tool", "tool_call_id": calls[0].id, "content": results[-1]}]
        kept.append({"role": "assistant", "content": said.content})

    return turn


for session, turns in json.loads(sys.argv[2]).items():
    take_turn = globals()[sys.argv[1]](session)
    for asked, _, _, _, result in turns:
        results.append(result)
        take_turn(asked)
