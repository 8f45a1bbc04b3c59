"""A shop's support agent on the openai client. It knows nothing of mast-monitor, and it has a bug."""

import json
import os
import sys

from openai import OpenAI

MODEL = os.environ.get("OPENAI_MODEL", "gpt-4o-mini")
ORDERS = {f"A{number}": f"Shipped on {number} May" for number in range(1, 21)}
ORDER_ID = {"type": "object", "properties": {"order_id": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "find_order", "parameters": ORDER_ID}}]


def find_order(order_id):
    return ORDERS.get(order_id, "Error: no such order")


def answer(question):
    client = OpenAI()
    history = [{"role": "user", "content": question}]
    for _ in range(8):
        reply = client.chat.completions.create(model=MODEL, messages=history, tools=TOOLS).choices[0].message
        if not reply.tool_calls:
            return reply.content
        history.append(reply)
        for call in reply.tool_calls:
            result = find_order(**json.loads(call.function.arguments))
            history.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return "Sorry, please try again later."


if __name__ == "__main__":
    for question in sys.argv[1:]:
        print(answer(question))
