"""A model server for all four hosts, on a free loopback port, which it prints.

It appends each request to FOLDER/requests.jsonl and answers with FOLDER/reply.txt. While
FOLDER/calls.jsonl has a line {"name", "arguments"}, a request that offers tools gets that call,
but not if it holds the text in the line's "unless".
"""

import json
import secrets
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

TAKING = threading.Lock()  # an agent and its subagent can ask at once


def chat_completion(call):
    delta = {"role": "assistant", "content": reply()}
    if call:
        function = {"name": call["name"], "arguments": json.dumps(call["arguments"])}
        tool_call = {"index": 0, "id": new_id("call"), "type": "function", "function": function}
        delta = {"role": "assistant", "tool_calls": [tool_call]}
    reason = "tool_calls" if call else "stop"
    yield {"choices": [{"index": 0, "delta": delta}]}
    yield {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}
    yield "[DONE]"


def anthropic_message(call):
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply()}
    if call:
        block = {"type": "tool_use", "id": new_id("toolu"), "name": call["name"], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call["arguments"])}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": "m"}
    reason = "tool_use" if call else "end_turn"
    yield {"type": "message_start", "message": message | {"content": [], "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}


def openai_response(call):
    content = [{"type": "output_text", "text": reply()}]
    item = {"type": "message", "role": "assistant", "id": new_id("msg"), "content": content}
    if call:
        item = {"type": "function_call", "call_id": new_id("call"), "name": call["name"]}
        item["arguments"] = json.dumps(call["arguments"])
        if "." in call["name"]:
            item["namespace"], item["name"] = call["name"].split(".")
    response = {"id": new_id("resp")}
    yield {"type": "response.created", "response": response}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": response}


def gemini_content(call):
    part = {"text": reply()}
    if call:
        part = {"functionCall": {"name": call["name"], "args": call["arguments"]}}
    yield {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}


def reply():
    return (FOLDER / "reply.txt").read_text(encoding="utf-8")


def new_id(prefix):
    return f"{prefix}_{secrets.token_hex(6)}"


ANSWERS = {
    "/chat/completions": chat_completion,
    "/messages": anthropic_message,
    "/responses": openai_response,
    ":streamGenerateContent": gemini_content,
}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        route = self.path.partition("?")[0]
        answer = next((each for end, each in ANSWERS.items() if route.endswith(end)), None)
        if answer is None:
            self.send_error(404)
            return
        request = json.loads(body)
        with (FOLDER / "requests.jsonl").open("a", encoding="utf-8") as file:
            file.write(json.dumps(request) + "\n")
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in answer(take_call(body.decode()) if request.get("tools") else None):
            if isinstance(event, dict) and "type" in event:
                self.wfile.write(f"event: {event['type']}\n".encode())
            data = event if isinstance(event, str) else json.dumps(event)
            self.wfile.write(f"data: {data}\n\n".encode())

    def log_message(self, *_):
        pass


def take_call(request):
    path = FOLDER / "calls.jsonl"
    with TAKING:
        calls = list(map(json.loads, path.read_text().splitlines())) if path.exists() else []
        call = next((e for e in calls if not (e["unless"] and e["unless"] in request)), None)
        if call:
            calls.remove(call)
            path.write_text("".join(f"{json.dumps(each)}\n" for each in calls))
    return call


if __name__ == "__main__":
    FOLDER = Path(sys.argv[1])
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()
