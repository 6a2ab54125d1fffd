"""Reads token counts, and any error, from a provider's reply as it passes."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

_WORTH_READING = re.compile(rb'"(?:usage|error|message_stop|response)"|\[DONE]')
_ENDS = ("message_stop", "response.completed", "response.incomplete", "response.failed")


@dataclass(frozen=True)
class Usage:
    """The amounts that are priced apart. None includes another."""

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    cache_write_1h: int = 0

    @property
    def sent(self) -> int:
        return self.input + self.cache_read + self.cache_write + self.cache_write_1h

    @property
    def total(self) -> int:
        return self.sent + self.output


class Meter:
    """For Anthropic Messages, and OpenAI Responses and Chat Completions, streamed or not."""

    def __init__(self, is_stream: bool) -> None:
        self.bytes_seen = 0
        self.error: str | None = None  # a stream can start with 200 and still fail
        self.has_ended = False
        self.is_final = False  # whether the counts are those of the whole reply
        self._is_stream = is_stream
        self._unread = bytearray()
        self._counts: dict[str, Any] = {}

    def feed(self, chunk: bytes) -> None:
        self.bytes_seen += len(chunk)
        self._unread += chunk
        if self._is_stream and b"\n" in chunk:
            *lines, self._unread = self._unread.split(b"\n")
            for line in filter(None, lines):
                self._read(line)

    def usage(self) -> Usage:
        self._read(self._unread)
        self._unread = bytearray()
        counts = self._counts
        sent = _count(counts, "input_tokens") or _count(counts, "prompt_tokens")
        output = _count(counts, "output_tokens") or _count(counts, "completion_tokens")
        if details := counts.get("input_tokens_details", counts.get("prompt_tokens_details")):
            # OpenAI counts cached tokens within the input. Anthropic counts them beside it.
            read, written = _count(details, "cached_tokens"), _count(details, "cache_write_tokens")
            return Usage(max(0, sent - read - written), read, written, output)
        lasting = _count(counts.get("cache_creation"), "ephemeral_1h_input_tokens")
        written = max(0, _count(counts, "cache_creation_input_tokens") - lasting)
        return Usage(sent, _count(counts, "cache_read_input_tokens"), written, output, lasting)

    def _read(self, line: bytearray) -> None:
        if not _WORTH_READING.search(line):
            return
        text = line.removeprefix(b"data:").strip()
        self.has_ended |= text == b"[DONE]"
        with suppress(ValueError, AttributeError):
            event = json.loads(text)
            kind = event.get("type")
            inner = event if kind == "error" else event.get("message") or event.get("response") or event
            self.has_ended |= kind in _ENDS or not self._is_stream
            if kind == "error" or inner.get("error"):
                self.error = json.dumps(inner.get("error") or inner)
            if usage := inner.get("usage"):
                self._counts |= {name: count for name, count in usage.items() if count is not None}
                # Some servers put running totals into every chunk of a chat completion.
                is_running = any(not choice.get("finish_reason") for choice in event.get("choices") or ())
                self.is_final = not self._is_stream or not (kind == "message_start" or is_running)


def _count(counts: object, name: str) -> int:
    """Where the provider compacted the input first, only the list of iterations has all that it used."""
    if not isinstance(counts, dict):
        return 0
    count, iterations = counts.get(name), counts.get("iterations")
    in_all = sum(_count(part, name) for part in iterations) if isinstance(iterations, list) else 0
    return max(in_all, count if isinstance(count, int) else 0)
