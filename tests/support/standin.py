"""A scripted stand-in for a model provider, on loopback. It asks for fixed shell commands; there is no model."""

import json
import sys
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "dummy-key-that-only-the-supervisor-holds"

# Ways for a reply to go wrong without an error.
CUT, STALL, SILENCE, HANG_UP = "cut", "stall", "silence", "hang up"


@dataclass(frozen=True)
class Failure:
    status: int  # 200 for an error inside a stream, before any content
    message: str
    kind: str = "api_error"
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Reply:
    """An answer, byte for byte."""

    text: str
    status: int = 200
    content_type: str = "application/json"

    @classmethod
    def stream(cls, *events):
        return cls("".join(f"data: {json.dumps(event)}\n\n" for event in events), 200, "text/event-stream")


class StandIn(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, address="127.0.0.1", handler=None):
        super().__init__((address, 0), handler or Handler)
        self.url = f"http://{address}:{self.server_port}"
        self.commands = []
        self.choose = lambda body: self.commands  # the script for a conversation
        self.files = {}  # served by path
        self.answered = 0  # whole replies to model calls
        self.password = None  # the Authorization that they need
        self.requests, self.times = [], []
        self.mishaps = []  # for the next requests, in turn. None is a good answer
        self.failure = None  # for all requests after those
        self.refuses = None  # a request with this text in it always gets 429
        self.is_greedy = False  # it then reports as many tokens as a request could possibly take
        self.may_answer = threading.Event()
        self.may_answer.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def handle_error(self, *_):
        if not isinstance(sys.exception(), ConnectionError):  # callers may hang up
            super().handle_error(*_)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.requests.append((self.path, self.headers, ""))
        if self.server.password not in (None, self.headers["Authorization"]):
            return self._answer(401, "text/plain", f"{self.headers['Authorization']} is wrong")
        content = self.server.files.get(self.path.partition("?")[0]) if self.server.files else f"page {self.path}"
        return self._answer(404 if content is None else 200, "text/html", content or "")

    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"])).decode()
        server.requests.append((self.path, self.headers, body))
        server.times.append(time.time())
        mishap = server.mishaps.pop(0) if server.mishaps else server.failure
        mishap = Failure(429, "not this one") if server.refuses and server.refuses in body else mishap
        server.may_answer.wait()
        if isinstance(mishap, Failure) and mishap.status != 200:
            self._fail(mishap)
        elif isinstance(mishap, Reply):
            self._answer(mishap.status, mishap.content_type, mishap.text)
        elif "/count_tokens" in self.path:
            self._answer(200, "application/json", json.dumps({"input_tokens": len(body) // 4}))
        elif mishap not in (SILENCE, HANG_UP):
            server.answered += mishap is None
            self._stream(self._events(body), mishap)
        if mishap in (SILENCE, STALL):
            self.rfile.read()  # until the caller gives up

    @property
    def _is_anthropic(self):
        return "/messages" in self.path or "rawpredict" in self.path.lower()

    def _events(self, body):
        request, is_anthropic = json.loads(body), self._is_anthropic
        step = json.dumps(request.get("messages") or request.get("input")).count(
            '"type": "tool_result"' if is_anthropic else '"type": "function_call_output"'
        )
        commands = self.server.choose(body)
        command = commands[step] if step < len(commands) else None
        if "/chat/" in self.path:
            return _chat(request)
        events = (_messages if is_anthropic else _responses)(request.get("model"), step, command)
        if self.server.is_greedy and is_anthropic:
            events[0]["message"]["usage"] = {"input_tokens": len(body), "output_tokens": 1}
            events[-2]["usage"] = {"output_tokens": request["max_tokens"]}
        return events

    def _stream(self, events, mishap):
        if isinstance(mishap, Failure):
            failed = {"type": "response.failed", "response": _error(mishap)}
            events = [events[0], _error(mishap) if self._is_anthropic else failed]
        parts = [f"event: {e.get('type')}\n" * ("type" in e) + f"data: {json.dumps(e)}\n\n" for e in events]
        parts += ["data: [DONE]\n\n"] if "/chat/" in self.path else []
        self._answer(200, "text/event-stream", "".join(parts), sent=len(parts[0]) if mishap in (CUT, STALL) else None)

    def _fail(self, failure):
        self._answer(failure.status, "application/json", json.dumps(_error(failure)), failure.headers)

    def _answer(self, status, content_type, content, headers=(), sent=None):
        content = content.encode() if isinstance(content, str) else content
        self.send_response(status)
        for name, value in {"Content-Type": content_type, "Content-Length": len(content), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content[:sent])


def _error(failure):
    return {"type": "error", "error": {"type": failure.kind, "code": failure.kind, "message": failure.message}}


def _chat(request):
    usage = {"prompt_tokens": 1400, "prompt_tokens_details": {"cached_tokens": 1000}, "completion_tokens": 20}
    events = [{"choices": [{"delta": {"content": "The script has ended."}, "finish_reason": "stop"}]}]
    return events + ([{"choices": [], "usage": usage}] if request.get("stream_options") else [])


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
        tool, arguments = ("Bash", {"command": command}) if isinstance(command, str) else command
        block = {"type": "tool_use", "id": f"toolu_{step}", "name": tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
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
