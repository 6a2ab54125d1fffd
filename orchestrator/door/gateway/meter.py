"""Reads token counts, and any error, from a provider's reply as it passes."""

import json
import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import jiter

_ENDS = ("message_stop", "response.completed", "response.done", "response.incomplete", "response.failed")
_PREAMBLE = ("message_start", "ping", "keepalive", "response.created", "response.queued", "response.in_progress")
_WITHOUT_CONTENT = (*_PREAMBLE, *_ENDS, "message_delta", "error")
_AT_THE_CAP = ("max_tokens", "max_output_tokens", "length")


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
    """For Anthropic Messages, OpenAI Responses and Chat Completions, and Gemini, streamed or not."""

    def __init__(self, is_stream: bool) -> None:
        self.bytes_seen = 0
        self.error: str | None = None  # a reply can start with 200 and still fail
        self.has_content = False  # whether the model has begun to answer
        self.has_ended = False
        self.is_final = False  # whether the output was counted for the whole reply
        self.is_cut_short = False  # by its limit on output
        self._is_stream = is_stream
        self._unread = bytearray()
        self._counts: dict[str, Any] = {}
        self._usage = Usage()

    def feed(self, chunk: bytes) -> None:
        self.bytes_seen += len(chunk)
        self._unread += chunk
        if self._is_stream and b"\n" in chunk:
            *lines, self._unread = self._unread.split(b"\n")
            for line in lines:
                self._read(line)

    def usage(self) -> Usage:
        self._read(self._unread)
        self._unread = bytearray()
        return self._usage

    def _read(self, line: bytearray) -> None:
        text = bytes(line.removeprefix(b"data:").strip())
        if text == b"[DONE]":
            self.has_ended = True
        elif text.startswith(b"{"):
            with suppress(ValueError, AttributeError, TypeError):
                event = jiter.from_json(text, cache_mode="keys")
                self._take(_as_a_chat_chunk(event) if "usageMetadata" in event or "candidates" in event else event)

    def _take(self, event: dict[str, Any]) -> None:
        kind, choices = event.get("type"), event.get("choices") or ()
        inner = next((event[key] for key in ("message", "response") if isinstance(event.get(key), dict)), event)
        if kind in ("error", "response.failed") or inner.get("error") or event.get("object") == "error":
            error = inner.get("error")
            self.error = self.error or json.dumps(error if isinstance(error, dict) else inner)
        elif not self.has_content:
            self.has_content = _is_content(event) if self._is_stream else True
        finishes = [choice.get("finish_reason") for choice in choices]
        self.has_ended |= kind in _ENDS or any(finishes) or not self._is_stream
        self.is_cut_short |= any(reason in _AT_THE_CAP for reason in (*finishes, *_stop_reasons(event, inner)))
        if isinstance(counts := inner.get("usage"), dict):
            # Some servers put running totals into every chunk of a chat completion.
            is_closing = not self._is_stream or (kind not in _PREAMBLE and all(finishes))
            self._count(counts, is_closing)

    def _count(self, counts: dict[str, Any], is_closing: bool) -> None:
        """Counts add up as a reply goes on, so a later event may say more of the input, but never less."""
        merged = self._counts | {name: count for name, count in counts.items() if count is not None}
        output = max(self._usage.output, _usage_in(counts).output)
        if (usage := _usage_in(merged)).sent >= self._usage.sent:
            self._counts, self._usage = merged, usage
        self._usage = replace(self._usage, output=output)
        self.is_final |= is_closing and bool(_usage_in(counts).output or not self.has_content)


def _as_a_chat_chunk(gemini: dict[str, Any]) -> dict[str, Any]:
    """Gemini counts its thoughts beside the output, and its cached tokens within the input."""
    counts, blocked = gemini.get("usageMetadata") or {}, (gemini.get("promptFeedback") or {}).get("blockReason")
    choices = [
        {
            "delta": {"content": (one.get("content") or {}).get("parts")},
            "finish_reason": (one.get("finishReason") or blocked or "").lower(),
        }
        for one in gemini.get("candidates") or [{}]
    ]
    usage = {
        "prompt_tokens": counts.get("promptTokenCount"),
        "prompt_tokens_details": {"cached_tokens": counts.get("cachedContentTokenCount", 0)},
        "completion_tokens": _count(counts, "candidatesTokenCount") + _count(counts, "thoughtsTokenCount"),
    }
    return {"choices": choices, "usage": usage if counts else None}


def _is_content(event: dict[str, Any]) -> bool:
    if "choices" not in event:
        return event.get("type") not in _WITHOUT_CONTENT
    deltas = (choice.get("delta") or {} for choice in event["choices"] or ())
    return any(value for delta in deltas for key, value in delta.items() if key != "role")


def _stop_reasons(event: dict[str, Any], inner: dict[str, Any]) -> list[object]:
    places = ((event.get("delta"), "stop_reason"), (inner, "stop_reason"), (inner.get("incomplete_details"), "reason"))
    return [place.get(key) for place, key in places if isinstance(place, dict)]


def _usage_in(counts: dict[str, Any]) -> Usage:
    sent = _count(counts, "input_tokens") or _count(counts, "prompt_tokens")
    read, written = _count(counts, "cache_read_input_tokens"), _count(counts, "cache_creation_input_tokens")
    details = counts.get("input_tokens_details") or counts.get("prompt_tokens_details")
    if details or "prompt_tokens" in counts:  # OpenAI counts cached tokens within the input, Anthropic beside it
        read = _count(details, "cached_tokens") or read
        written = _count(details, "cache_write_tokens") or written
        sent = max(0, sent - read - written)
    lasting = _count(counts.get("cache_creation"), "ephemeral_1h_input_tokens")
    usage = Usage(sent, read, max(0, written - lasting), 0, lasting)
    return replace(usage, output=_output_in(counts, usage.sent))


def _output_in(counts: dict[str, Any], sent: int) -> int:
    """Most servers count reasoning within the output. Some count it beside, and then only the total has it all."""
    output = _count(counts, "output_tokens") or _count(counts, "completion_tokens")
    details = counts.get("output_tokens_details") or counts.get("completion_tokens_details")
    total, apart = _count(counts, "total_tokens"), _count(counts, "reasoning_tokens")
    reasoning = apart or _count(details, "reasoning_tokens")
    is_beside = reasoning > output or (apart and not total)
    return max(output + reasoning if is_beside else output, total - sent if sent else 0)


def _count(counts: object, name: str) -> int:
    """Where the provider compacted the input first, only the list of iterations has all that it used."""
    if not isinstance(counts, dict):
        return 0
    iterations = counts.get("iterations")
    in_all = sum(_count(part, name) for part in iterations) if isinstance(iterations, list) else 0
    with suppress(TypeError, ValueError, OverflowError):
        return max(in_all, math.ceil(float(counts.get(name, 0))))
    return in_all
