"""Tells a running session what the rest of the team has decided and landed, in a line each."""

from itertools import islice, takewhile

from orchestrator.journal.events import NoteKind
from orchestrator.journal.state import State
from orchestrator.journal.team import Session
from orchestrator.text import one_line

LINE = 400  # characters
MOST_LINES = 10  # of each kind, in a session: it pays for each on every later turn


class TeamNews:
    def __init__(self, state: State, session: Session) -> None:
        self._state, self._session = state, session
        self._notes_seen, self._landings_seen = state.memory.count, state.git.landings
        self._changed: dict[str, None] = {}  # by others since the session began, and not yet told of
        self._told: set[str] = set()
        self._lines = {"decisions": 0, "overlap": 0, "files": 0}

    def take(self) -> list[str]:
        added = self._read_landings()
        found = {"decisions": self._decisions(), "overlap": self._overlap(), "files": self._new_files(added)}
        lines = {kind: line for kind, line in found.items() if line and self._lines[kind] < MOST_LINES}
        for kind in lines:
            self._lines[kind] += 1
        return list(lines.values())

    def _read_landings(self) -> list[str]:
        git, session = self._state.git, self._session
        new = list(islice(reversed(git.recent_landings), git.landings - self._landings_seen))
        self._landings_seen = git.landings
        # What it builds on is in its checkout already.
        others = [push for push in new if push.session != session.number and not self._is_built_on(push.session)]
        self._changed |= dict.fromkeys(path for push in others for path in push.changed)
        return [path for push in others for path in push.added]

    def _is_built_on(self, session: int) -> bool:
        return any(task in self._session.after for task in self._state.team.sessions[session].claimed)

    def _decisions(self) -> str:
        newest_first = reversed(self._state.memory.by_kind[NoteKind.DECISION].values())
        new = takewhile(lambda note: note.number > self._notes_seen, newest_first)
        notes = [note for note in new if note.author != self._session.holder]
        self._notes_seen = self._state.memory.count
        texts = "; ".join(
            f"(note {note.number}) {one_line(note.text, LINE // min(3, len(notes)))}" for note in notes[:3]
        )
        more = f" `task search` finds {len(notes) - 3} more." if notes[3:] else ""
        return f"The team has decided: {texts}{more}" if notes else ""

    def _overlap(self) -> str:
        """Whichever came first, their landing or this session's edit."""
        state = self._state
        held = state.claims_of(self._session.number) if self._changed else ()
        own = (path for claim in held for path in state.backlog.touched.get(claim.task, ()))
        paths = [path for path in own if path in self._changed and path not in self._told]
        self._told.update(paths)
        advice = "Commit, and `git pull` before you go on there."
        return (
            f"Others have landed changes to {one_line(', '.join(paths), LINE)}, which you edit. {advice}"
            if paths
            else ""
        )

    def _new_files(self, added: list[str]) -> str:
        advice = "Before you write the like, `git pull` and use them."
        return f"Others have landed new files: {one_line(', '.join(added), LINE)}. {advice}" if added else ""
