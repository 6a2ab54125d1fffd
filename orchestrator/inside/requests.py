"""The `task` commands that are one request to the supervisor: reads their words, and sends them."""

from __future__ import annotations

import binascii
import json
import os
import re
import subprocess

from orchestrator.inside.door import Refused, call

MAX_EVIDENCE = 8 * 1024**2


class BadCall(Exception):
    pass


class Words:
    """Take the options first. What is left is the text. argparse would take longer to import than a call takes."""

    def __init__(self, words: list[str]) -> None:
        self._words = words

    def every(self, option: str) -> list[str]:
        values, rest, words = [], [], iter(self._words)
        for word in words:
            if word.startswith(f"{option}="):
                values.append(word[len(option) + 1 :])
            elif word != option:
                rest.append(word)
            elif (value := next(words, None)) is None:
                raise BadCall(f"{option} needs a value")
            else:
                values.append(value)
        self._words = rest
        return values

    def one(self, option: str) -> str | None:
        return " ".join(self.every(option)) or None

    def number(self, option: str) -> int | None:
        if (value := self.one(option)) and not value.isdecimal():
            raise BadCall(f"{option} takes a note's number")
        return int(value) if value else None

    def has(self, flag: str) -> bool:
        found, self._words = flag in self._words, [word for word in self._words if word != flag]
        return found

    def text(self, required: str = "") -> str:
        if unknown := [word for word in self._words if re.fullmatch(r"--[a-z-]+", word)]:
            raise BadCall(f"there is no option {unknown[0]}. Quote text that holds one")
        if required and not self._words:
            raise BadCall(f"give {required}")
        return " ".join(self._words)


def ask_the_door(command: str, words: Words) -> object:
    """Arguments are evaluated from left to right, so each call below names its text last."""
    if command == "list" and words.has("--all") and not words.text():
        return call("list", is_whole=True)
    if command in ("list", "brief", "news") and not words.text():
        return call(command) or "Nothing new."
    if command == "show":
        return call("show", task=words.text() or None)
    if command == "search":
        return call("search", query=words.text("some words"))
    if command == "release":
        return call(
            "release", reason=words.one("-m") or "", is_blocked=words.has("--blocked"), task=words.text() or None
        )
    if command == "add":
        verify, after = " && ".join(words.every("--verify")) or None, words.every("--after")
        return call("add", verify=verify, after=after, description=words.text("a description"))
    if command == "ask":
        request = {"paths": words.every("--change"), "drops": words.has("--drop"), "verify": words.one("--verify")}
        return call("ask", **request, task=words.one("--task"), text=words.text("your question"))
    if command == "skill":
        check, description = words.one("--check"), words.one("-m")
        if not (check and description):
            raise BadCall("give --check and -m")
        return call("skill", check=check, description=description, path=words.text("the script's path"))
    if command == "busy" and (minutes := words.text().removesuffix("m")).isdecimal():
        return call("busy", seconds=60 * int(minutes))
    if command in ("note", "verdict", "hook"):
        return {"note": _note, "verdict": _verdict, "hook": _hook}[command](words)
    raise BadCall("that is not understood")


def hand_over_note(task: str | None, text: str) -> None:
    call("hand-over", task=call("held", task=task)["task"], text=text, commit=_head())


def _note(words: Words) -> object:
    if (revoked := words.number("--revoke")) is not None:
        return call("revoke", note=revoked)
    kind, supersedes, paths = words.one("--kind") or "progress", words.number("--supersedes"), words.every("--attach")
    text = words.text("the note")
    return call("note", text=text, kind=kind, commit=_head(), files=_attached(paths), supersedes=supersedes)


def _verdict(words: Words) -> object:
    text, tasks, paths = words.one("-m") or "", words.every("--task"), words.every("--attach")
    scores = dict(score.rpartition("=")[::2] for score in words.every("--score"))
    word = words.text("PASS or NEEDS_WORK")
    return call("verdict", word=word, text=text, tasks=tasks, scores=scores, files=_attached(paths))


def _hook(words: Words) -> object:
    """How an agent CLI asks what the model should be told, after a tool call or before it stops."""
    if (event := words.text() or "PostToolUse") != "Stop":
        news = call("news")
        return news and json.dumps({"hookSpecificOutput": {"hookEventName": event, "additionalContext": news}})
    reason = reason_to_go_on()
    return reason and json.dumps({"decision": "block", "reason": reason})


def reason_to_go_on() -> str:
    """Steering or a reminder, for an agent that is about to stop. Empty if it may."""
    changes = _git("status", "--porcelain", "--", ":/", ":(top,exclude)current_tasks")
    return str(call("stopping", head=_head(), has_changes=bool(changes)))


def _attached(paths: list[str]) -> list[str]:
    names = []
    for path in paths:
        if not os.path.isfile(path) or os.path.getsize(path) > MAX_EVIDENCE:
            raise Refused(f"{path} is not a file of {MAX_EVIDENCE // 1024**2} MB at most.")
        with open(path, "rb") as file:
            names.append(call("attach", name=path, content=binascii.b2a_base64(file.read(), newline=False).decode()))
    return names


def _head() -> str:
    return _git("rev-parse", "--quiet", "--verify", "HEAD")


def _git(*arguments: str) -> str:
    """In the workspace, wherever the agent has gone."""
    command = ["git", "-C", os.environ["SWARM_WORKSPACE"], "--no-optional-locks", *arguments]
    return subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    ).stdout.strip()
