"""The supervisor's own writing: a note for a session that left none, and the notes' pages in the repository."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path

from orchestrator.journal.events import NOTES, Noted, Outcome
from orchestrator.journal.state import State
from orchestrator.journal.store import Journal
from orchestrator.journal.team import Session
from orchestrator.memory.pages import pages
from orchestrator.settings import Settings
from orchestrator.tasks import LOCK_FOLDER, NOTES_FOLDER
from orchestrator.text import duration, last_commands, one_line
from orchestrator.upstream.repository import Repository

INTERVAL = 30  # seconds between commits, at least
INTERVAL_IN_SUITES = 3  # since each commit is tested
SUBJECT = "Update the notes"


async def notes_for(state: State, repository: Repository, logs: Path, session: Session) -> list[Noted]:
    """For each task that it still held when it died."""
    if session.has_noted or session.outcome is Outcome.FINISHED:
        return []
    took = duration((session.ended or session.started) - session.started)
    facts = [f"{session.holder} ended as {session.outcome} after {took}, and left no note."]
    facts += [f"It had landed {session.landed[:7]}."] if session.landed else []
    if session.rescue_ref in state.backlog.rescued:
        span = f"{session.base or state.git.tip}...{session.rescue_ref}"
        listing = await asyncio.to_thread(repository.git, "diff", "--name-only", "-z", span, ok=(0, 128))
        files = [path for path in listing.split("\0") if path and not path.startswith(f"{LOCK_FOLDER}/")]
        facts.append(f"Its unlanded work changes {one_line(', '.join(files), 200) or 'no file'}.")
    if commands := last_commands(logs / session.log, 3):
        facts.append(f"Its last commands: {one_line('; '.join(commands), 300)}")
    held = state.claims_of(session.number)
    return [Noted(session.number, c.task, " ".join(facts), commit=session.commit, is_by_swarm=True) for c in held]


class NotePages:
    def __init__(self, settings: Settings, journal: Journal) -> None:
        self._settings, self._journal, self._state = settings, journal, journal.state

    async def serve(self, land: Callable[[str, Mapping[str, bytes]], Awaitable[object]]) -> None:
        """Until cancelled."""
        state, written = self._state, None

        def is_due() -> bool:
            return (state.memory.version, len(state.backlog.done)) != written and not state.team.is_paused

        while True:
            await asyncio.sleep(max(INTERVAL, INTERVAL_IN_SUITES * (state.tests.suite_seconds or 0)))
            await self._journal.until(is_due)
            written = (state.memory.version, len(state.backlog.done))
            if files := self.files():
                await land(SUBJECT, files)

    def files(self) -> dict[str, bytes]:
        """A project in which nobody has left a note gets none."""
        state = self._state
        if not (self._settings.config.memory.files and state.memory.count) or NOTES in state.tests.withheld:
            return {}
        return {f"{NOTES_FOLDER}/{name}": text.encode(errors="replace") for name, text in pages(state).items()}
