"""The supervisor's own writing: a note for a session that left none, and the notes' pages in the repository."""

import asyncio

from orchestrator.journal.events import Noted, Outcome
from orchestrator.journal.state import Session
from orchestrator.memory.pages import pages
from orchestrator.supervisor.plan import Run
from orchestrator.tasks import LOCK_FOLDER, NOTES_FOLDER
from orchestrator.text import duration, last_commands, one_line

INTERVAL = 30  # seconds between commits, at least


async def notes_from_the_facts(run: Run, session: Session) -> list[Noted]:
    """For each task that it still held when it died."""
    if session.has_noted or session.outcome is Outcome.FINISHED or not run.config.memory.notes:
        return []
    took = duration((session.ended or session.started) - session.started)
    facts = [f"{session.holder} ended as {session.outcome} after {took}, and left no note."]
    facts += [f"It had landed {session.landed[:7]}."] if session.landed else []
    if session.rescue_ref in run.state.rescued:
        span = f"{run.state.tip}...{session.rescue_ref}"
        listing = await asyncio.to_thread(run.writer.repository.git, "diff", "--name-only", "-z", span, ok=(0, 128))
        files = [path for path in listing.split("\0") if path and not path.startswith(f"{LOCK_FOLDER}/")]
        facts.append(f"Its unlanded work changes {one_line(', '.join(files), 200) or 'no file'}.")
    if commands := last_commands(run.plan.project.logs / session.log, 3):
        facts.append(f"Its last commands: {one_line('; '.join(commands), 300)}")
    held = run.state.claims_of(session.number)
    return [Noted(session.number, c.task, " ".join(facts), commit=session.commit, is_by_swarm=True) for c in held]


async def keep_pages(run: Run) -> None:
    """Until cancelled."""
    state, written = run.state, None

    def is_due() -> bool:
        return (state.memory.version, len(state.done)) != written and not state.is_held

    while True:
        await asyncio.sleep(INTERVAL)
        await run.journal.until(is_due)
        written = (state.memory.version, len(state.done))
        await write_pages(run)


async def write_pages(run: Run) -> None:
    """A project in which nobody has left a note gets no files."""
    if run.config.memory.files and run.state.memory.count:
        async with run.writer.turn:
            files = {f"{NOTES_FOLDER}/{name}": text.encode(errors="replace") for name, text in pages(run.state).items()}
            await run.writer.write("Update the notes", files)
