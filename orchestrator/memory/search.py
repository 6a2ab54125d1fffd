"""Full-text search over notes, verdicts and past sessions. The index is made from the journal, and can be deleted."""

import re
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from orchestrator.journal import events as ev
from orchestrator.journal.state import State
from orchestrator.journal.store import has_event, read_events
from orchestrator.project import Project
from orchestrator.text import file_tail, one_line

HITS = 8
MAX_WORDS = 16
LOG_TAIL = 16 * 1024

# Decisions have a table of their own, so that finding those for a briefing costs the same however much else there is.
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE VIRTUAL TABLE IF NOT EXISTS texts USING fts5(label, text, tokenize = 'porter unicode61');
CREATE VIRTUAL TABLE IF NOT EXISTS decisions USING fts5(text, tokenize = 'porter unicode61');
CREATE TABLE IF NOT EXISTS progress AS SELECT 0 AS events, 0 AS notes, 0.0 AS time;
"""
_DAMAGE = (sqlite3.DatabaseError, TypeError, UnicodeDecodeError)  # a damaged page may also read as rows of nothing


@dataclass(frozen=True)
class _Entry:
    row: int  # a note's number, or minus the place of its event in the journal
    label: str
    text: str
    is_decision: bool = False


class Index:
    def __init__(self, project: Project, state: State) -> None:
        self._project, self._state = project, state
        self._database = sqlite3.connect(project.index, timeout=60)
        try:
            self._open()
        except _DAMAGE:
            self._rebuild()

    def close(self) -> None:
        self._database.close()

    def search(self, query: str) -> str:
        """A line for each of the best hits: those with all the words, or else those with any."""
        select = "SELECT label, snippet(texts, 1, '', '', '…', 40) FROM texts WHERE texts MATCH ? ORDER BY rank LIMIT ?"
        for operator in ("AND", "OR") if (words := _words(query)) else ():
            if hits := self._select(select, f" {operator} ".join(words), HITS):
                return "\n".join(f"{one_line(str(label), 120)}: {one_line(str(text), 360)}" for label, text in hits)
        return "Nothing was found."

    def decisions_about(self, text: str, count: int) -> list[int]:
        words = [word for word in _words(text, 3 * MAX_WORDS) if len(word) > len('"the"')][:MAX_WORDS]
        select = "SELECT rowid FROM decisions WHERE decisions MATCH ? ORDER BY rank LIMIT ?"
        return [number for (number,) in self._select(select, " OR ".join(words), count)] if words else []

    def _select(self, query: str, *values: object) -> list[Any]:
        """Damage may lie in a page that only a search reads."""
        try:
            self._catch_up()
            return self._database.execute(query, values).fetchall()
        except _DAMAGE:
            self._rebuild()
            return self._database.execute(query, values).fetchall()

    def _rebuild(self) -> None:
        self._database.close()
        for file in self._project.state.glob(f"{self._project.index.name}*"):
            file.unlink()
        self._database = sqlite3.connect(self._project.index, timeout=60)
        self._open()

    def _open(self) -> None:
        self._database.executescript(_SCHEMA)
        seen, time = self._database.execute("SELECT events, time FROM progress").fetchone()
        if seen > self._state.events or not has_event(self._project.journal, seen, time):
            raise sqlite3.DatabaseError("it is of another journal")
        self._catch_up()

    def _catch_up(self) -> None:
        with self._database as database:
            seen, notes = database.execute("SELECT events, notes FROM progress").fetchone()
            if seen == self._state.events:
                return
            for _, event in read_events(self._project.journal, after=seen):
                seen, notes = seen + 1, notes + isinstance(event, ev.Noted)
                gone = event.note if isinstance(event, ev.NoteRevoked) else getattr(event, "supersedes", None)
                for table in ("texts", "decisions") if gone else ():
                    database.execute(f"DELETE FROM {table} WHERE rowid = ?", (gone,))
                for entry in self._entries(event, seen, notes):
                    database.execute(
                        "INSERT INTO texts (rowid, label, text) VALUES (?, ?, ?)", (entry.row, entry.label, entry.text)
                    )
                    if entry.is_decision:
                        database.execute(
                            "INSERT INTO decisions (rowid, text) VALUES (?, ?)",
                            (entry.row, f"{entry.label} {entry.text}"),
                        )
            database.execute("UPDATE progress SET events = ?, notes = ?, time = ?", (seen, notes, self._state.time))

    def _entries(self, event: ev.Event, place: int, notes: int) -> Iterator[_Entry]:
        match event:
            case ev.Noted(_, task, text, kind) if note := self._state.memory.notes.get(notes):
                label = f"note {notes}, {kind}, by {note.author}{_on(task)}"
                yield _Entry(notes, label, text, kind is ev.NoteKind.DECISION)
            case ev.Reviewed(number, passes, findings, tasks):
                word, role = "PASS" if passes else "NEEDS_WORK", self._state.team.sessions[number].role
                yield _Entry(-place, f"{word} from the {role}{_on(', '.join(tasks))}", findings)
            case ev.PushRefused(number, _, message):
                yield _Entry(
                    -place, f"the gate, to session {number}{_on(self._state.team.sessions[number].task)}", message
                )
            case ev.SessionEnded(number, outcome, detail):
                session = self._state.team.sessions[number]
                log = file_tail(self._project.logs / session.log, LOG_TAIL)
                yield _Entry(-place, f"session {number}{_on(session.task)}, {outcome}", f"{detail}\n{log}")


def _on(task: str | None) -> str:
    return f" on {task}" if task else ""


def _words(text: str, limit: int = MAX_WORDS) -> list[str]:
    """Each is quoted, so that none is an operator."""
    return [f'"{word}"' for word in dict.fromkeys(re.findall(r"\w+", text[:2000].casefold()))][:limit]
