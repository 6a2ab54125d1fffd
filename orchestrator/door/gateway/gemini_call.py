"""A call to Gemini's API, which has its model in the path and takes each key in two spellings."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from pydantic.alias_generators import to_camel
from pydantic_core import to_json

from orchestrator.door.gateway.call import DOCUMENT_TOKENS, IMAGE_TOKENS, ModelCall, works_remotely
from orchestrator.errors import Refusal

LONGEST_OUTPUT = 65_536  # what a call that sets no cap may get. A higher cap is refused

_ROUTE = re.compile(r"(v1(?:beta)?/models)/([A-Za-z0-9][\w.-]*):(\w+)", re.ASCII)
# Any other key, such as `cachedContent`, may bring input that is not in the request.
_KEYS = {"contents", "systemInstruction", "tools", "toolConfig", "generationConfig", "safetySettings"}
_KEYS |= {"labels", "serviceTier", "store"}


class GeminiCall(ModelCall):
    def __init__(self, route: str, body: bytes) -> None:
        if not (found := _ROUTE.fullmatch(route)):
            raise Refusal("the path of a Gemini call must be v1beta/models/MODEL:METHOD.")
        self._prefix, self._model, self._method = found.groups()
        super().__init__(route, body)

    def _read(self, given: dict[str, Any]) -> dict[str, Any]:
        self._given, self._config = (given := _camel(given)), _camel(given.get("generationConfig") or {})
        modalities = [str(name).lower() for name in _listed(self._config.get("responseModalities"))]
        return {
            "model": self._model,
            "stream": self._method == "streamGenerateContent",
            "max_tokens": self._config.get("maxOutputTokens") or LONGEST_OUTPUT,
            "n": self._config.get("candidateCount"),
            "service_tier": str(given.get("serviceTier") or "standard").lower(),
            "modalities": modalities or None,
            "tools": given.get("tools"),
            "system": given.get("systemInstruction"),
            "messages": given.get("contents"),
            "config": self._config,  # a schema for the reply counts as input
        }

    @property
    def _caps(self) -> tuple[str, ...]:
        return () if self._method == "countTokens" else ("max_tokens",)

    def body(self, max_output: int) -> bytes:
        if max_output >= self.max_output:
            return self._body
        config = self._config | {"maxOutputTokens": max(1, max_output // self._choices)}
        return to_json(self._given | {"generationConfig": config})

    def rewritten(self, model: str, without: Collection[int] = ()) -> ModelCall:
        return self if model == self.model else GeminiCall(f"{self._prefix}/{model}:{self._method}", self._body)

    def _attachments(self) -> tuple[int, int]:
        remote = [] if self.is_free else sorted(self._given.keys() - _KEYS)
        remote += [
            key for tool in _listed(self._fields["tools"]) for key in _camel(tool).keys() - {"functionDeclarations"}
        ]
        tokens = size = 0
        for part in _parts([*_listed(self._fields["system"]), *_listed(self._fields["messages"])]):
            remote += ["fileData"] if part.get("fileData") else []
            if inline := _camel(part.get("inlineData") or {}):
                tokens += IMAGE_TOKENS if str(inline.get("mimeType")).startswith("image/") else DOCUMENT_TOKENS
                size += len(inline["data"])
        if remote:
            raise works_remotely(remote[0])
        return tokens, size


def _parts(holders: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """A tool's result may have parts of its own."""
    for part in (_camel(part) for holder in holders for part in _listed(holder.get("parts"))):
        yield part
        yield from _parts(_listed(part.get("functionResponse")))


def _camel(fields: dict[str, Any]) -> dict[str, Any]:
    found = {to_camel(key): value for key, value in fields.items()}
    if len(found) < len(fields):  # the provider might take the other spelling's value
        raise ValueError
    return {key: value for key, value in found.items() if value is not None}


def _listed(value: Any) -> list[Any]:
    """The API takes a single item for a list."""
    return [] if value is None else value if isinstance(value, list) else [value]
