"""A scripted stand-in that behaves like a paid provider, and keeps its own bill. There is no model.

It knows only the models in the makers' SDKs, counts four bytes as a token, caches prompts, keeps to `max_tokens`, seals
its reasoning, and can have a limit for each minute and a quota. It shares no code with the gateway's meter.
"""

import json
import secrets
import threading
import time
from collections import deque

from tests.support.sdks import live_models
from tests.support.standin import Failure, Handler, StandIn

# List prices for a million tokens: input, cache read, cache write, output.
PRICES = {
    "claude-sonnet-5-5": (2, 0.1, 2.5, 10),
    "claude-haiku-5-5": (0.1, 0.01, 0.125, 0.5),
    "gpt-6.1-sol": (2, 0.1, 2.5, 10),
    "gpt-6-luna": (0.1, 0.01, 0.125, 0.5),
    "gpt-5.5": (5, 0.5, 5, 30),
}


class BillingStandIn(StandIn):
    def __init__(self):
        super().__init__(handler=_BillingHandler)
        self.models = live_models()
        self.bill = 0.0
        self.tokens_a_minute = None
        self.minute = 60  # seconds
        self.quota_resets = 0  # until then, every call is refused
        self.output = lambda: 300  # how many tokens the next reply needs
        self.seconds = lambda tokens: 0  # and how long it takes
        self.refused = self.cut_short = self.largest_context = 0
        self.in_flight = 0
        self.log = []  # for each call that it took: the bill before it, and how many were then in flight
        self.lock, self.seal = threading.Lock(), secrets.token_hex(4)
        self.recent, self.cached = deque(), set()

    def wait_for(self, tokens):
        """Seconds until the last minute has room for this many tokens. With 0, they are taken."""
        now = time.time()
        while self.recent and self.recent[0][0] <= now - self.minute:
            self.recent.popleft()
        excess = tokens + sum(used for _, used in self.recent) - (self.tokens_a_minute or float("inf"))
        for when, used in self.recent:
            if excess > 0 >= (excess := excess - used):
                return when + self.minute - now
        self.recent.append((now, tokens))
        return 0

    def count(self, request):
        """For each prefix of the prompt: its hash, its tokens, and how many of those an earlier prompt began with."""
        key, size, cached = hash(request["model"]), 0, 0
        for part in (request.get("tools"), request.get("system"), *(request.get("messages") or request["input"])):
            text = json.dumps(_without_cache_marks(part))
            key, size = hash((key, text)), size + len(text) // 4
            cached = size if key in self.cached else cached
            yield key, size, cached


class _BillingHandler(Handler):
    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"])).decode()
        request = json.loads(body)
        prefixes = list(server.count(request))
        _, tokens, cached = prefixes[-1]
        if "/count_tokens" in self.path:
            return self._answer(200, "application/json", json.dumps({"input_tokens": tokens}))
        with server.lock:
            if refusal := self._refusal(request, body, tokens):
                server.refused += 1
            else:
                needed, cap = server.output(), request.get("max_tokens") or request.get("max_output_tokens") or 128_000
                self._take(request["model"], prefixes, min(needed, cap))
                server.cut_short += needed > cap
        if refusal:
            return self._refuse(refusal, body)
        time.sleep(server.seconds(min(needed, cap)))
        with server.lock:
            server.in_flight -= 1
        shape = self._as_messages if self._is_anthropic else self._as_responses
        return self._stream(shape(self._events(body), tokens - cached, cached, min(needed, cap), needed > cap), None)

    def _take(self, model, prefixes, output):
        server, (_, tokens, cached), (_, read_price, write_price, output_price) = (
            self.server,
            prefixes[-1],
            PRICES[model],
        )
        server.cached.update(key for key, _, _ in prefixes)
        server.in_flight += 1
        server.log.append((server.bill, server.in_flight))
        server.bill += (cached * read_price + (tokens - cached) * write_price + output * output_price) / 1e6
        server.largest_context = max(server.largest_context, tokens)

    def _refusal(self, request, body, tokens):
        server, model = self.server, request["model"]
        if model not in server.models:
            return Failure(404, f"model: {model}", "not_found_error" if self._is_anthropic else "model_not_found")
        if (left := server.quota_resets - time.time()) > 0:
            return Failure(429, "The usage limit has been reached", "rate_limit_error", {"retry-after": int(left) + 1})
        if body.count("sealed-by-") > body.count(f"sealed-by-{server.seal}"):
            if self._is_anthropic:
                return Failure(400, "Invalid `signature` in `thinking` block", "invalid_request_error")
            return Failure(400, "The encrypted content could not be verified.", "invalid_encrypted_content")
        if wait := server.wait_for(tokens):
            limit = f"on tokens per min (TPM): Limit {server.tokens_a_minute}, Requested {tokens}"
            code = "rate_limit_error" if self._is_anthropic else "rate_limit_exceeded"
            return Failure(200, f"Rate limit reached for {model} {limit}. Please try again in {wait:.3f}s.", code)
        return None

    def _refuse(self, failure, body):
        if failure.status == 200:
            return self._stream(self._events(body), failure)
        return self._fail(failure)

    def _as_messages(self, events, new, cached, output, is_cut):
        start, *block, delta, stop = events
        start["message"]["usage"] |= {"input_tokens": 0, "cache_read_input_tokens": cached}
        start["message"]["usage"] |= {"cache_creation_input_tokens": new}
        delta["usage"]["output_tokens"] = output
        delta["delta"] |= {"stop_reason": "max_tokens"} if is_cut else {}
        thinking = [
            {"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": ""}},
            {"type": "content_block_delta", "index": 0, "delta": {"type": "thinking_delta", "thinking": "Scripted."}},
            {"type": "content_block_delta", "index": 0, "delta": {"type": "signature_delta", "signature": self._seal}},
            {"type": "content_block_stop", "index": 0},
        ]
        return [start, *thinking, *([] if is_cut else (event | {"index": 1} for event in block)), delta, stop]

    def _as_responses(self, events, new, cached, output, is_cut):
        created, item, end = events
        details = {"cached_tokens": cached, "cache_write_tokens": new}
        end["response"]["usage"] |= {"input_tokens": new + cached, "input_tokens_details": details}
        end["response"]["usage"] |= {"output_tokens": output, "total_tokens": new + cached + output}
        reasoning = item | {"item": {"type": "reasoning", "summary": [], "encrypted_content": self._seal}}
        if not is_cut:
            return [created, reasoning, item, end]
        end["response"]["incomplete_details"] = {"reason": "max_output_tokens"}
        return [created, reasoning, end | {"type": "response.incomplete"}]

    @property
    def _seal(self):
        return f"sealed-by-{self.server.seal}-{secrets.token_hex(8)}"


def _without_cache_marks(part):
    """Claude Code moves its marks on with each turn, and writes a lone block of text as a string once it has none."""
    if not (isinstance(part, dict) and isinstance(blocks := part.get("content"), list)):
        return part
    blocks = [{key: value for key, value in block.items() if key != "cache_control"} for block in blocks]
    return part | {"content": blocks[0]["text"] if len(blocks) == 1 and blocks[0]["type"] == "text" else blocks}
