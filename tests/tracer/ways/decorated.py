"""An agent that is traced by the SDK named in the first argument."""

import json
import sys

from trip import TASK

if sys.argv[1] == "Langfuse":
    from langfuse import observe
    from langfuse.openai import OpenAI

    tool, agent = observe(as_type="tool"), observe(as_type="agent")
else:
    import mlflow
    from openai import OpenAI

    mlflow.openai.autolog()
    tool, agent = mlflow.trace(span_type="TOOL"), mlflow.trace(span_type="AGENT")


@tool
def shell(command):
    return command.removeprefix("echo ") if command.startswith("echo") else "Error: no such file"


@agent
def researcher(task):
    client, history = OpenAI(), [{"role": "user", "content": task}]
    tools = [{"type": "function", "function": {"name": "shell"}}]
    while (
        reply := client.chat.completions.create(model="m", messages=history, tools=tools).choices[0].message
    ).tool_calls:
        [call] = reply.tool_calls
        history += [
            reply,
            {"role": "tool", "tool_call_id": call.id, "content": shell(**json.loads(call.function.arguments))},
        ]
    return reply.content


researcher(TASK)
