"""Reads a model call: the most that it could use, and whether it asks for anything that cannot be metered."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum
from typing import Any

import jiter
from pydantic_core import to_json

from orchestrator.errors import Refusal
from orchestrator.text import one_line

UNCAPPED_OUTPUT = 128_000  # what a call that sets no cap is taken to ask for
FRAMING_TOKENS = 1000  # what a provider adds, such as its instructions for tools
IMAGE_TOKENS = 6000
DOCUMENT_TOKENS = 300_000
LARGEST_CONTEXT = 2_000_000
SAFE_CHAT_CAP = 16_384  # an older model refuses a cap above its own

_PIECE = 2048
_ATTACHED = dict.fromkeys(["image", "input_image", "image_url", "computer_screenshot"], IMAGE_TOKENS)
_ATTACHED |= dict.fromkeys(["document", "input_file", "file", "item_reference"], DOCUMENT_TOKENS)
_CAPS = {
    "v1/messages": ("max_tokens",),
    "v1/responses": ("max_output_tokens",),
    "v1/chat/completions": ("max_completion_tokens", "max_tokens"),
}
# These work at the provider's side, bring input that is not in the request, or change who answers or pays.
_REMOTE_KEYS = ["mcp_servers", "container", "web_search_options", "search_parameters", "plugins"]
_REMOTE_KEYS += ["previous_response_id", "conversation", "thread", "resumption", "prompt"]
_REMOTE_KEYS += ["background", "background_options", "storage_routing", "fallbacks", "models", "billing_policy"]
_REMOTE_TOOLS = re.compile("web_|code_execution|code_interpreter|mcp|file_search|image_generation|advisor")
# The values at which each setting leaves the list price as it is, or lowers it.
_AT_LIST_PRICE: dict[str, tuple[object, ...]] = {
    "service_tier": ("auto", "default", "standard", "standard_only", "flex"),
    "speed": ("standard",),
    "inference_geo": ("global",),
    "reasoning.mode": ("standard",),
    "prompt_cache_options.ttl": ("30m",),
    "modalities": (["text"],),
    "prediction": (),
}
_PROMPT_KEYS = ("tools", "system", "instructions", "messages", "input")
# In compact JSON this can only be a key. Inside a string, its quotes would be escaped.
_CACHE_MARK = re.compile(rb'"cache_control":\{([^}]*)')
_SEALED = {"thinking": "signature", "redacted_thinking": "data", "reasoning": "encrypted_content"}


class Cache(Enum):
    """The longest that a call could have its input kept, which is what it could be charged for."""

    NONE = "none"
    BRIEF = "brief"
    HOUR = "hour"


@dataclass(frozen=True)
class PromptFingerprint:
    """Enough of a prompt to tell how much of it the next one repeats."""

    size: int
    from_start: tuple[int, ...]
    from_end: tuple[int, ...]
    attached: int  # the most tokens that its images and documents could be

    @classmethod
    def of(cls, body: bytes, attached: int) -> "PromptFingerprint":
        starts = range(0, len(body) - _PIECE + 1, _PIECE)
        backward = (hash(body[len(body) - start - _PIECE : len(body) - start]) for start in starts)
        return cls(len(body), tuple(hash(body[start : start + _PIECE]) for start in starts), tuple(backward), attached)

    def bytes_beyond(self, earlier: "PromptFingerprint") -> int:
        shared = _common(self.from_start, earlier.from_start) + _common(self.from_end, earlier.from_end)
        return self.size - min(shared * _PIECE, self.size, earlier.size)


class ModelCall:
    def __init__(self, route: str, body: bytes) -> None:
        self.route, self._body = route, body
        try:
            # Of two models, or two caps, the provider might take the other.
            self._fields = self._read(jiter.from_json(body, catch_duplicate_keys=True, cache_mode="keys"))
            self.model = self._fields["model"]
            if self.model != one_line(self.model):
                raise ValueError
            caps = [self._fields[key] for key in self._caps if self._fields.get(key) is not None]
            self._choices = self._fields.get("n") or 1
            if not all(type(number) is int and number > 0 for number in (*caps, self._choices)):
                raise ValueError
            self.max_output: int = max(caps, default=UNCAPPED_OUTPUT) * self._choices
            attached, attached_bytes = self._attachments()
            # Written anew, so that how the caller spelled its JSON has no bearing on the cost.
            prompt = to_json([self._fields.get(key) for key in _PROMPT_KEYS])
            rest = to_json({key: value for key, value in self._fields.items() if key not in _PROMPT_KEYS})
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise Refusal("a model call must be a JSON object with a `model`, and whole numbers as limits.") from None
        self.outline = PromptFingerprint.of(prompt, attached)
        self._prompt_tokens, self._other_tokens = len(prompt) - attached_bytes + attached, len(rest)
        self._cache_marks = _CACHE_MARK.findall(prompt) + _CACHE_MARK.findall(rest)

    def _read(self, given: dict[str, Any]) -> dict[str, Any]:
        """The fields, under the names that Anthropic and OpenAI use."""
        return given

    @property
    def _caps(self) -> tuple[str, ...]:
        return _CAPS.get(self.route, ())

    @property
    def is_free(self) -> bool:
        return not self._caps

    @property
    def is_streamed(self) -> bool:
        return bool(self._fields.get("stream"))

    @property
    def cache(self) -> Cache:
        if self.route != "v1/messages":
            return Cache.BRIEF  # the others cache unasked
        if not self._cache_marks:
            return Cache.NONE
        return (
            Cache.HOUR if any(b'"ttl"' in mark and b'"5m"' not in mark for mark in self._cache_marks) else Cache.BRIEF
        )

    @property
    def premium(self) -> str | None:
        """A setting that may raise the list price. A value that is not known to be harmless counts."""
        for path, usual in _AT_LIST_PRICE.items():
            key, _, inner = path.partition(".")
            value = self._fields.get(key)
            if inner:
                value = value.get(inner) if isinstance(value, dict) else None
            if value is not None and value not in usual:
                return one_line(f"{path}: {value}", 80)
        return None

    @property
    def thinking_budget(self) -> int:
        match self._fields.get("thinking"):
            case {"budget_tokens": int(budget)}:
                return budget
        return 0

    @property
    def seals(self) -> set[int]:
        """Hashes of the signed or encrypted reasoning in it, which only the provider that made it can read."""
        parts = _parts([self._fields.get("messages"), self._fields.get("input")])
        return {seal for part in parts if (seal := _seal_of(part)) is not None}

    @property
    def hides_usage(self) -> bool:
        """A streamed chat completion has its usage only if it asks."""
        options = self._fields.get("stream_options")
        is_asked = isinstance(options, dict) and options.get("include_usage") is True
        return self.route == "v1/chat/completions" and self.is_streamed and not is_asked

    def max_input(self, earlier: tuple[PromptFingerprint, int] | None) -> int:
        """No token is shorter than a byte. What repeats an `earlier` call is no more tokens than that call was."""
        tokens = self._prompt_tokens
        if earlier:
            outline, counted = earlier
            added = self.outline.bytes_beyond(outline) + max(0, self.outline.attached - outline.attached)
            tokens = min(tokens, counted + added)
        compacts = "compact" in str(self._fields.get("context_management"))  # the provider then reads it all twice
        return min(tokens + self._other_tokens + FRAMING_TOKENS, LARGEST_CONTEXT) * (2 if compacts else 1)

    def body(self, max_output: int) -> bytes:
        """As it came, unless its output has to be lowered or its usage asked for."""
        changes: dict[str, Any] = {"stream_options": {"include_usage": True}} if self.hides_usage else {}
        if max_output < self.max_output:
            cap, names = max(1, max_output // self._choices), self._caps
            given = [name for name in names if self._fields.get(name)]
            cap = min(cap, SAFE_CHAT_CAP) if self._lacks_a_chat_cap else cap
            changes |= dict.fromkeys(given or names[:1], cap)
            if self.thinking_budget >= cap:  # it has to stay below the cap
                changes["thinking"] = self._fields["thinking"] | {"budget_tokens": cap // 2}
        return to_json(self._fields | changes) if changes else self._body

    @property
    def _lacks_a_chat_cap(self) -> bool:
        return self.route == "v1/chat/completions" and not any(map(self._fields.get, self._caps))

    def cap_sent(self, max_output: int) -> int:
        """What `body` really allows."""
        return min(max_output, SAFE_CHAT_CAP * self._choices) if self._lacks_a_chat_cap else max_output

    def with_explicit_cap(self) -> "ModelCall":
        """For a model that has shown that it can write more than is safe to assume."""
        if not self._lacks_a_chat_cap:
            return self
        return ModelCall(self.route, to_json(self._fields | {"max_completion_tokens": UNCAPPED_OUTPUT // 2}))

    def rewritten(self, model: str, without: Collection[int] = ()) -> "ModelCall":
        """The same call for that model, without the reasoning that has these seals."""
        if model == self.model and not without:
            return self
        kept = {key: _unsealed(self._fields[key], without) for key in ("messages", "input") if key in self._fields}
        return ModelCall(self.route, to_json(self._fields | kept | {"model": model}))

    def _attachments(self) -> tuple[int, int]:
        """The most tokens that images and documents could be, and their bytes, which say nothing about that."""
        remote = [key for key in _REMOTE_KEYS if self._fields.get(key)]
        tokens = size = 0
        parts = _parts([self._fields.get(key) for key in ("messages", "input", "system")])
        for part in [part for part in parts if part.get("type") in _ATTACHED]:
            if (content := _content_of(part)) is None:
                remote.append(f"{part['type']} by reference")
            elif content:
                tokens, size = tokens + _ATTACHED[part["type"]], size + len(content)
        offered = [part["tools"] for part in (self._fields, *parts) if "tools" in part]
        remote += [str(tool.get("type")) for tool in _parts(offered) if _runs_remotely(tool)]
        if remote:
            raise works_remotely(remote[0])
        return tokens, size


def works_remotely(what: str) -> Refusal:
    return Refusal(f"swarm does not forward `{one_line(what)}`: it would work outside the sandbox and budget.")


def _parts(values: list[Any]) -> list[dict[str, Any]]:
    """Messages and the blocks in them, but not what a tool was called with."""
    found = []
    for value in values:  # which grows as it is read
        if type(value) is list:
            values += value
        elif type(value) is dict:
            found.append(value)
            if inner := value.get("content"):
                values.append(inner)
            if "output" in value or "source" in value:
                values += (value.get("output"), value.get("source"))
    return found


def _seal_of(part: object) -> int | None:
    if isinstance(part, dict) and (key := _SEALED.get(str(part.get("type")))):
        return hash(str(part.get(key)))
    return None


def _unsealed(items: object, seals: Collection[int]) -> object:
    """A message that held nothing else goes too."""
    if not isinstance(items, list):
        return items
    kept = []
    for item in items:
        if _seal_of(item) in seals:
            continue
        if not (isinstance(item, dict) and item.get("content")):
            kept.append(item)
        elif content := _unsealed(item["content"], seals):
            kept.append(item | {"content": content})
    return kept


def _runs_remotely(tool: dict[str, Any]) -> bool:
    place = (tool.get("environment") or {}).get("type", "local") if tool.get("type") == "shell" else "local"
    return place != "local" or bool(_REMOTE_TOOLS.match(str(tool.get("type"))))


def _content_of(part: dict[str, Any]) -> str | None:
    """Its encoded data; empty if it is plain text; None if it is kept elsewhere."""
    match part:
        case {"source": {"type": "base64", "data": str(data)}} | {"file_data": str(data)}:
            return data
        case {"file": {"file_data": str(data)}}:
            return data
        case {"image_url": str(data) | {"url": str(data)}} if data.startswith("data:"):
            return data
        case {"source": {"type": "text" | "content"}}:
            return ""
    return None


def _common(ours: tuple[int, ...], theirs: tuple[int, ...]) -> int:
    pairs = list(zip(ours, theirs, strict=False))
    return next((count for count, (one, other) in enumerate(pairs) if one != other), len(pairs))
