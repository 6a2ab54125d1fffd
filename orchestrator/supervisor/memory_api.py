"""Answers the `task` commands that write to the team's memory or search it: notes, skills, evidence and verdicts."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

from pydantic import Base64Bytes

from orchestrator.errors import Refusal
from orchestrator.journal.events import Event, NoteKind, Reviewed, SkillOffered
from orchestrator.journal.store import Journal
from orchestrator.journal.team import Session
from orchestrator.memory import evidence
from orchestrator.memory.search import Index
from orchestrator.rules import notes, reviews
from orchestrator.rules.notes import within_limit
from orchestrator.settings import Settings
from orchestrator.text import one_line

MAX_WRITES = 100
MAX_FILES = 20


class MemoryApi:
    def __init__(self, settings: Settings, journal: Journal, index: Index, folder: Path, session: Session) -> None:
        """Evidence files go into `folder`."""
        self._settings, self._journal, self._state = settings, journal, journal.state
        self._index, self._folder, self._session = index, folder, session
        # The code under review runs with this session's token too. So a PASS can be taken back until the end.
        self.passing: Callable[[], list[Event]] | None = None
        self._writes = 0
        self._handed_over: set[tuple[str | None, str]] = set()
        self._attached: list[str] = []

    async def attach(self, name: str, content: Base64Bytes) -> str:
        if len(self._attached) >= MAX_FILES:
            raise Refusal(f"a session may attach {MAX_FILES} files at most.")
        self._attached.append(await asyncio.to_thread(evidence.keep, self._folder, name, content))
        return self._attached[-1]

    async def note(self, text: str, kind: NoteKind, commit: str, files: list[str], supersedes: int | None) -> str:
        self._count("notes", self._settings.config.memory.notes)
        commit = self._checked(commit)
        self._journal.record(notes.note(self._state, self._session, text, kind, commit, self._own(files), supersedes))
        return f"Note {self._state.memory.count}."

    async def hand_over(self, task: str | None, text: str, commit: str) -> None:
        """The note of `task done -m`, which is often repeated. Where no note can be left, the work still goes."""
        if self._settings.config.memory.notes and (task, text) not in self._handed_over and self._writes < MAX_WRITES:
            note = notes.note(self._state, self._session, text, NoteKind.PROGRESS, self._checked(commit))
            self._writes += 1
            self._handed_over.add((task, text))
            self._journal.record(replace(note, task=task) if task in self._session.claimed else note)

    async def revoke(self, note: int) -> str:
        self._count("notes", self._settings.config.memory.notes)
        self._journal.record(notes.revocation(self._state, self._session, note))
        return f"Note {note} is revoked."

    async def search(self, query: str) -> str:
        if not self._settings.config.memory.search:
            raise Refusal("search is switched off in this project.")
        return self._index.search(query)

    async def skill(self, path: str, description: str, check: str) -> str:
        self._count("skills", self._settings.config.memory.skills)
        file = PurePosixPath(one_line(within_limit(path, 200)))
        if file.is_absolute() or ".." in file.parts:
            raise Refusal("give the script's path from the top of the repository.")
        offer = SkillOffered(
            self._session.number, str(file), one_line(within_limit(description, 200)), within_limit(check)
        )
        self._journal.record(offer)
        return f"Once {file} has landed, briefings list it for as long as its check passes."

    async def verdict(self, word: str, text: str, tasks: list[str], scores: dict[str, float], files: list[str]) -> str:
        if not text.strip():
            raise Refusal("a verdict needs its evidence: say with -m what you did, and what you saw.")
        session = self._session
        verdict = partial(
            reviews.verdict,
            self._state,
            self._settings.config,
            session,
            word,
            within_limit(text),
            tasks,
            scores,
            self._own(files),
        )
        if isinstance(first := verdict()[0], Reviewed) and first.passes:
            self.passing = verdict
            return "PASS is recorded when this session ends. End it."
        self.passing = None
        self._journal.record(*verdict())
        return "Recorded as NEEDS_WORK. End the session."

    def _checked(self, commit: str) -> str:
        return commit if re.fullmatch("[0-9a-f]{40}", commit) else self._session.commit

    def _own(self, files: list[str]) -> list[str]:
        return [name for name in dict.fromkeys(files) if name in self._attached]

    def _count(self, what: str, is_on: bool) -> None:
        if not is_on:
            raise Refusal(f"{what} are switched off in this project.")
        if self._writes >= MAX_WRITES:
            raise Refusal(f"a session may leave {MAX_WRITES} notes and skills at most.")
        self._writes += 1
