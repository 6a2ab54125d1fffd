"""Tells a running session what the rest of the team has decided and landed, in a line each."""

from collections import Counter
from itertools import islice, takewhile

from orchestrator.journal.events import NoteKind, PushLanded
from orchestrator.journal.state import State
from orchestrator.journal.team import Session
from orchestrator.text import one_line

LINE = 400  # characters
MOST_LINES = 10  # of each kind, in a session: it pays for each on every later turn
DECISIONS_SHOWN = 3


class TeamNews:
    def __init__(self, state: State, session: Session) -> None:
        self._state, self._session = state, session
        self._notes_seen = state.memory.count
        self._landings_seen = self._landings_at_start = state.git.landings
        self._paths_told: set[str] = set()
        self._lines: Counter[str] = Counter()

    def take(self) -> list[str]:
        kinds = (
            kind
            for kind in (self._decisions, self._overlap, self._new_files)
            if self._lines[kind.__name__] < MOST_LINES
        )
        lines = {kind.__name__: line for kind in kinds if (line := kind())}
        self._lines.update(lines.keys())
        return list(lines.values())

    def _decisions(self) -> str:
        newest_first = reversed(self._state.memory.by_kind[NoteKind.DECISION].values())
        new = takewhile(lambda note: note.number > self._notes_seen, newest_first)
        notes = [note for note in new if note.author != self._session.holder]
        self._notes_seen, shown = self._state.memory.count, notes[:DECISIONS_SHOWN]
        texts = "; ".join(f"(note {note.number}) {one_line(note.text, LINE // len(shown))}" for note in shown)
        more = f". `task search` finds {len(notes) - len(shown)} more." if notes != shown else ""
        return f"The team has decided: {texts}{more}" if notes else ""

    def _overlap(self) -> str:
        """Whichever came first, their landing or this session's edit."""
        touched = self._state.backlog.touched
        own = {path for task in self._session.claimed for path in touched.get(task, ())} - self._paths_told
        landings = self._landings_since(self._landings_at_start) if own else ()
        if not (paths := sorted(own.intersection(path for push in landings for path in push.changed))):
            return ""
        self._paths_told.update(paths)
        names = one_line(", ".join(paths), LINE)
        return f"Others have landed changes to {names}, which you edit. Unless you have since, commit and `git pull`."

    def _new_files(self) -> str:
        names = one_line(
            ", ".join(path for push in self._landings_since(self._landings_seen) for path in push.added), LINE
        )
        self._landings_seen = self._state.git.landings
        return names and f"Others have landed new files: {names}. Before you write the like, `git pull` and use them."

    def _landings_since(self, count: int) -> list[PushLanded]:
        """Those of others, newest first. What the session builds on is in its checkout already."""
        git, sessions, session = self._state.git, self._state.team.sessions, self._session
        new = islice(reversed(git.recent_landings), git.landings - count)
        others = (push for push in new if push.session != session.number)
        return [push for push in others if set(session.after).isdisjoint(sessions[push.session].claimed)]
