"""Reads token counts from a provider's reply as it passes, and prices them."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from orchestrator.config.schema import Api, Price


@dataclass(frozen=True)
class Usage:
    """The four amounts that are priced apart. None includes another."""

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0

    @property
    def total(self) -> int:
        return self.input + self.cache_read + self.cache_write + self.output


class Meter:
    """For Anthropic Messages, and OpenAI Responses and Chat Completions, streamed or not."""

    def __init__(self, is_stream: bool) -> None:
        self._is_stream = is_stream
        self._unread = b""
        self._counts: dict[str, Any] = {}

    def feed(self, chunk: bytes) -> None:
        self._unread += chunk
        if self._is_stream and b"\n" in chunk:
            *lines, self._unread = self._unread.split(b"\n")
            for line in lines:
                self._read(line)

    def usage(self) -> Usage:
        self._read(self._unread)
        counts = self._counts
        sent = counts.get("input_tokens", counts.get("prompt_tokens", 0))
        output = counts.get("output_tokens", counts.get("completion_tokens", 0))
        if details := counts.get("input_tokens_details", counts.get("prompt_tokens_details")):
            # OpenAI counts cached tokens within the input. Anthropic counts them beside it.
            read, written = details.get("cached_tokens") or 0, details.get("cache_write_tokens") or 0
            return Usage(max(0, sent - read - written), read, written, output)
        return Usage(
            sent, counts.get("cache_read_input_tokens", 0), counts.get("cache_creation_input_tokens", 0), output
        )

    def _read(self, text: bytes) -> None:
        if b'"usage"' in text:
            with suppress(ValueError, AttributeError):
                event = json.loads(text.removeprefix(b"data:"))
                usage = (event.get("message") or event.get("response") or event).get("usage") or {}
                self._counts |= {name: count for name, count in usage.items() if count is not None}


class Prices:
    """The user's prices, then the maintained list's."""

    def __init__(self, api: Api, own: Mapping[str, Price]) -> None:
        self._api, self._own = api, own

    def knows(self, model: str) -> bool:
        return model in self._own or self._listed(model, Usage()) is not None

    def remedy(self, model: str) -> str:
        return (
            f"no price is known for {model}, so `budget.usd` cannot be kept. Add its dollars per million tokens to "
            f"swarm.yaml, as in `prices: {{{model}: {{input: 3, output: 15}}}}`."
        )

    def cost(self, model: str, usage: Usage) -> float:
        if (price := self._own.get(model)) is None:
            return self._listed(model, usage) or 0
        read, write = (price.input if rate is None else rate for rate in (price.cache_read, price.cache_write))
        sent = usage.input * price.input + usage.cache_read * read + usage.cache_write * write
        return (sent + usage.output * price.output) / 1e6

    def _listed(self, model: str, usage: Usage) -> float | None:
        import genai_prices  # slow to load, and runs without a model never need it

        counts = genai_prices.Usage(
            input_tokens=usage.total - usage.output,
            cache_read_tokens=usage.cache_read,
            cache_write_tokens=usage.cache_write,
            output_tokens=usage.output,
        )
        try:
            return float(genai_prices.calc_price(counts, model, provider_id=self._api).total_price)
        except LookupError:
            return None
