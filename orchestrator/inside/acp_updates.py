"""Turns an ACP agent's `session/update` notifications into the session's log."""

from __future__ import annotations

import time
from typing import Any

from orchestrator.inside import turns

PRINT_SECONDS = 5  # text that is still streaming waits this long for the end of its message


class UpdateLog:
    def __init__(self) -> None:
        self._text, self._text_kind, self._text_began = "", "", 0.0
        self._calls: dict[str, dict[str, Any]] = {}  # those that have not ended
        self._shown: set[str] = set()

    @property
    def is_running_a_tool(self) -> bool:
        return bool(self._calls)

    def take(self, update: object) -> bool:
        """Says whether a tool call has just ended. A kind of update that is not known here is left out."""
        match update:
            case {"sessionUpdate": "agent_message_chunk" | "agent_thought_chunk" as kind, "content": content}:
                self._add_text(kind, _text_of(content))
            case {"sessionUpdate": "tool_call" | "tool_call_update", "toolCallId": str(name), **fields}:
                self.flush()
                return self._update_call(name, fields)
            case {"sessionUpdate": "plan", "entries": list(entries)}:
                self.flush()
                steps = [entry for entry in entries if isinstance(entry, dict)]
                turns.said("\n".join(f"[{step.get('status')}] {step.get('content')}" for step in steps))
        return False

    def flush(self) -> None:
        if self._text.strip():  # thoughts are shortened in the log, as a tool's output is
            (turns.output if self._text_kind == "agent_thought_chunk" else turns.said)(self._text)
        self._text = ""

    def end_turn(self) -> None:
        self.flush()
        self._calls.clear()
        self._shown.clear()

    def _add_text(self, kind: str, text: str) -> None:
        if kind != self._text_kind or time.monotonic() - self._text_began > PRINT_SECONDS:
            self.flush()
        if not self._text:
            self._text_kind, self._text_began = kind, time.monotonic()
        self._text += text

    def _update_call(self, name: str, fields: dict[Any, Any]) -> bool:
        """An update has only what has changed, and the input may come after the call was announced."""
        call = self._calls.setdefault(name, {})
        call |= {key: value for key, value in fields.items() if value is not None}
        has_ended = call.get("status") in ("completed", "failed")
        if name not in self._shown and (has_ended or call.get("rawInput")):
            self._shown.add(name)
            turns.running(_command_of(call), str(call.get("title", "")), call.get("rawInput"))
        if has_ended:
            turns.output(_text_of(call.get("content")) or _text_of(call.get("rawOutput")))
            del self._calls[name]
            self._shown.remove(name)
        return has_ended


def _command_of(call: dict[str, Any]) -> str | None:
    match call:
        case {"kind": "execute", "rawInput": {"command": str(command)}}:
            return command
        case {"kind": "execute", "title": str(title)}:
            return title
    return None


def _text_of(content: object) -> str:
    match content:
        case str(text) | {"type": "text", "text": str(text)}:
            return text
        case {"type": "content", "content": inner}:
            return _text_of(inner)
        case {"type": "diff", "path": str(path)}:
            return f"changed {path}"
        case list(parts):
            return "\n".join(filter(None, map(_text_of, parts)))
    return ""
