"""A scripted stand-in for a model provider, on loopback. It asks for fixed shell commands; there is no model."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "dummy-key-that-only-the-supervisor-holds"


class StandIn(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.commands = []
        self.requests = []
        self.failure = None  # (status, message) to answer with

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.requests.append((self.path, self.headers, ""))
        self._answer(200, "text/plain", f"page {self.path}")

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.requests.append((self.path, self.headers, body))
        if self.server.failure:
            status, message = self.server.failure
            return self._answer(
                status, "application/json", json.dumps({"type": "error", "error": {"message": message}})
            )
        request, is_anthropic = json.loads(body), "/messages" in self.path
        step = json.dumps(request.get("messages") or request.get("input")).count(
            '"type": "tool_result"' if is_anthropic else '"type": "function_call_output"'
        )
        command = self.server.commands[step] if step < len(self.server.commands) else None
        events = (_messages if is_anthropic else _responses)(request["model"], step, command)
        return self._answer(
            200, "text/event-stream", "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)
        )

    def _answer(self, status, content_type, text):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())


def _messages(model, step, command):
    usage = {
        "input_tokens": 100,
        "cache_read_input_tokens": 1000,
        "cache_creation_input_tokens": 300,
        "output_tokens": 1,
    }
    message = {
        "id": f"msg_{step}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [],
        "usage": usage,
    }
    if command:
        block = {"type": "tool_use", "id": f"toolu_{step}", "name": "Bash", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": command})}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "The script has ended."}
    stop = {"stop_reason": "tool_use" if command else "end_turn"}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 20}},
        {"type": "message_stop"},
    ]


def _responses(model, step, command):
    if command:
        arguments = json.dumps({"cmd": command, "yield_time_ms": 30000})
        item = {"type": "function_call", "call_id": f"call_{step}", "name": "exec_command", "arguments": arguments}
    else:
        content = [{"type": "output_text", "text": "The script has ended."}]
        item = {"type": "message", "role": "assistant", "id": f"msg_{step}", "content": content}
    usage = {"input_tokens": 1400, "input_tokens_details": {"cached_tokens": 1000}, "output_tokens": 20}
    usage |= {"output_tokens_details": {"reasoning_tokens": 5}, "total_tokens": 1420}
    return [
        {"type": "response.created", "response": {"id": f"resp_{step}", "model": model}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{step}", "usage": usage}},
    ]
