"""`swarm new`: puts the present job away, and starts the next one's journal with what carries over."""

import asyncio
import re
from contextlib import closing

from orchestrator.checkout import Checkout
from orchestrator.errors import SetupError
from orchestrator.journal import events as ev
from orchestrator.journal.state import State
from orchestrator.journal.store import Journal, read_state
from orchestrator.project import NEXT_JOURNAL, Project
from orchestrator.project.jobs import finish_putting_away, jobs_of, name_of
from orchestrator.rules.goal import listed
from orchestrator.sandbox.choose import sweep
from orchestrator.text import one_line

_LASTING = (ev.NoteKind.DECISION, ev.NoteKind.LESSON, ev.NoteKind.BLIND_SPOT)


def start_job(checkout: Checkout, name: str) -> int:
    """Returns the new job's number."""
    project = Project.at(checkout.root)
    if name and (not re.fullmatch(r"\w[\w .-]{0,59}", name) or name.isdecimal()):
        raise SetupError(
            f"`{one_line(name, 80)}` cannot be a job's name. Use up to 60 letters, digits, `-`, `_` and `.`."
        )
    with project.locked():
        state, jobs = read_state(project.journal), jobs_of(checkout.root)
        if not state.git.branch:
            raise SetupError("this job has not run yet, so there is nothing to put away. `swarm run` starts it.")
        if name and name in map(name_of, jobs.values()):
            raise SetupError(f"there is a job called `{name}` already. See `swarm jobs`.")
        if state.team.has_lost_sessions or not all(session.saved for session in state.team.sessions.values()):
            raise SetupError(
                "some workspaces hold unsaved work. `swarm run` saves it, and `swarm stop` then ends the run."
            )
        asyncio.run(sweep(project))
        checkout.forget_shared()
        for stale in project.state.glob("draft.db*"):
            stale.unlink()
        with closing(Journal(draft := project.state / "draft.db")) as journal:
            journal.record(_start(state, state.user.job.number + 1, name), *_lasting_notes(state))
        draft.rename(project.state / NEXT_JOURNAL)
        finish_putting_away(project)
    return state.user.job.number + 1


def _start(state: State, number: int, name: str) -> ev.JobStarted:
    done = [task for task in listed(state) if task.verify and state.backlog.done.get(task.id)]
    finished = {task.id: task for task in (*state.user.job.finished, *done) if task.id not in state.user.dropped}
    settled = (
        issue for task, issue in state.user.issues.items() if state.is_done(task) or state.user.has_reverted(task)
    )
    return ev.JobStarted(number, name, tuple(finished.values()), (*state.user.job.issues, *settled))


def _lasting_notes(state: State) -> list[ev.Noted]:
    def author(name: str) -> str:
        return name if " of job " in name else f"{name} of job {state.user.job.number}"

    notes = (note for note in state.memory.notes.values() if note.kind in _LASTING and note.author != "swarm")
    return [ev.Noted(0, None, note.text, note.kind, author=author(note.author)) for note in notes]
