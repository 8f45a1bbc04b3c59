"""Stands in for a model, so that the tutorial needs no key. It looks the order up until it gets an answer."""

import json
import re
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer


def reply_to(history):
    order, last = re.search(r"#?A\d+", history[0]["content"])[0], history[-1]
    if last["role"] == "tool" and not last["content"].startswith("Error"):
        return {"role": "assistant", "content": f"Order {order}: {last['content']}."}
    function = {"name": "find_order", "arguments": json.dumps({"order_id": order})}
    return {
        "role": "assistant",
        "tool_calls": [{"id": f"call_{len(history)}", "type": "function", "function": function}],
    }


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": reply_to(request["messages"])}]}).encode())

    def log_message(self, *_):
        pass


HTTPServer(("127.0.0.1", int(sys.argv[1])), Model).serve_forever()
