"""All that is known of one session: its transcript, its diff, and what was said of its work."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from orchestrator.journal import events as ev
from orchestrator.journal.state import State
from orchestrator.journal.store import read_events
from orchestrator.journal.team import Session
from orchestrator.project import Project
from orchestrator.tasks import LOCK_FOLDER, NOTES_FOLDER
from orchestrator.text import file_tail, printable
from orchestrator.upstream.repository import Repository
from orchestrator.views.board import Row, row
from orchestrator.views.report import ReviewVerdict, verdict

MAX_BYTES = 256 * 1024  # of the transcript, and of the diff
LATE_VERDICTS = 3600  # seconds after its end for which the gate's are looked for


@dataclass(frozen=True)
class SessionDetail:
    session: Row
    detail: str
    transcript: str
    diff: str
    gate: list[tuple[bool, str]]  # whether each push landed, and the words
    verdicts: list[ReviewVerdict]  # its own, or those on its task


def session_detail(project: Project, state: State, session: Session) -> SessionDetail:
    gate, heads = [], [session.rescue_ref]
    for when, event in read_events(project.journal, session.place, (ev.PushQueued, ev.PushLanded, ev.PushRefused)):
        if session.ended and when > session.ended + LATE_VERDICTS:
            break
        match event:
            case ev.PushQueued(session.number, commit):
                heads.append(commit)
            case ev.PushLanded(session.number, commit, subject):
                gate.append((True, f"{commit[:7]} {subject}"))
            case ev.PushRefused(session.number, commit, message):
                gate.append((False, message))
                heads.append(commit)
    about = (n for n, given in state.reviews.verdicts.items() if n == session.number or session.task in given.tasks)
    transcript = printable(file_tail(project.logs / session.log, MAX_BYTES))
    diff = asyncio.run(_own_commits(Repository(project.upstream), session.commit, heads)) if session.commit else ""
    return SessionDetail(
        row(state, session), session.detail, transcript, diff, gate, [verdict(state, number) for number in about]
    )


async def _own_commits(repository: Repository, start: str, heads: list[str]) -> str:
    """What it pulled from others is on second parents."""
    options = ("--first-parent", "--no-merges", "--reverse", "--patch", "--format=%ncommit %h %s", "--ignore-missing")
    others = ("--invert-grep", "--grep=^Revert: ", "--grep=^Mark finished tasks")  # swarm's, met by a fast-forward
    paths = (f":(exclude){folder}" for folder in (LOCK_FOLDER, NOTES_FOLDER))
    git = await repository.git.spawn(
        "--no-literal-pathspecs", "log", *options, *others, *heads, f"^{start}", "--", *paths
    )
    assert git.stdout
    try:
        text = await git.stdout.readexactly(MAX_BYTES) + b"\n[The rest is left out.]"
    except asyncio.IncompleteReadError as whole:
        text = whole.partial
    if len(text) > MAX_BYTES:
        with suppress(ProcessLookupError):
            git.kill()
    await git.communicate()
    return printable(text.decode(errors="replace")).strip()
