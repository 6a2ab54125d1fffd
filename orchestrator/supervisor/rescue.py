"""Makes sure that an ended session's work is safe before its task is handed on."""

import asyncio
import secrets

from orchestrator.door.passes import Answer, Call, Pass, Push, Verdict
from orchestrator.errors import Refusal
from orchestrator.journal.events import Outcome, PushRefused, SessionEnded, WorkSaved, WorkspaceKept
from orchestrator.journal.state import Session
from orchestrator.sandbox.contract import DiskLost, Exit, Purpose, SandboxError, running
from orchestrator.sandbox.pulse import Pulse
from orchestrator.supervisor.plan import Run
from orchestrator.text import last_lines

MAX_SECONDS = 600
MAX_COMMITS = 1000


class Saver:
    """The door's side of `swarm-step save`, for one session."""

    def __init__(self, run: Run, session: Session) -> None:
        self._run, self._session = run, session

    async def unlanded(self, commits: list[str]) -> dict[str, object]:
        commits = [commit for commit in commits if commit != self._session.landed]
        repository, tip = self._run.writer.repository, self._run.state.tip
        found = await asyncio.to_thread(repository.outside, tip, commits[:MAX_COMMITS]) if commits else []
        # What filled a disk could never be pushed, and copying it into git would fill the disk again.
        max_file = self._run.config.gate.max_push if self._session.disk in self._run.oversized else None
        return {"ref": self._session.rescue_ref, "commits": found + commits[MAX_COMMITS:], "max_file": max_file}

    async def push(self, push: Push) -> Verdict:
        if push.ref != self._session.rescue_ref or push.commit is None:
            raise Refusal(f"this token can only push to {self._session.rescue_ref}.")
        await self._run.writer.rescue(self._session, push.commit)
        return Verdict(Answer.ACCEPTED, "")

    async def saved(self) -> None:
        self._run.journal.record(WorkSaved(self._session.number))
        if self._run.plan.backend.loses_disks:
            await self._run.writer.settle_checkpoint(self._session, is_needed=False)


async def rescue(run: Run, session: Session) -> None:
    """From a fresh sandbox on the session's disk, since the host runs no git there. On failure the disk is kept."""
    run.clones[session.disk].append(session.commit)  # all that is known after a restart
    exit = await _try_rescue(run, session)
    if exit and not session.saved and exit.status > 128:  # that sandbox was killed, which says nothing of the disk
        exit = await _try_rescue(run, session)
    if session.saved:
        return
    await run.writer.settle_checkpoint(session, is_needed=True)
    if exit is None:
        run.journal.record(WorkSaved(session.number))
    else:
        place = run.plan.backend.place_of(session.disk)
        run.journal.record(WorkspaceKept(session.number, place, last_lines(exit.output, 3)))


async def _try_rescue(run: Run, session: Session) -> Exit | None:
    """None if the disk is lost."""
    saver, pulse = Saver(run, session), Pulse(run.config.sandbox.frozen_after)
    calls: dict[str, Call] = {"unlanded": saver.unlanded, "saved": saver.saved, "pulse": pulse.beat}
    token = run.passes.issue(Pass(calls, push=saver.push, has=run.clones[session.disk]))
    name = f"rescue-{secrets.token_hex(4)}"
    spec = run.spec(name, ["swarm-step", "save"], session.agent, session.disk, token, Purpose.RESCUE)
    try:
        async with running(run.plan.backend, spec) as sandbox, asyncio.timeout(MAX_SECONDS):
            return await pulse.watch(sandbox)
    except DiskLost:
        return None
    except (SandboxError, TimeoutError) as error:
        return Exit(1, str(error) or "it took too long")
    finally:
        run.passes.revoke(token)


async def secure_all(run: Run, why: str, retry_kept: bool) -> None:
    """With no sandbox left running: save every session's work, then remove the disks that hold nothing more."""
    state, backend = run.state, run.plan.backend
    await backend.remove_sandboxes()
    for session in list(state.open_sessions.values()):
        if session.outcome is None:
            run.journal.record(SessionEnded(session.number, Outcome.INTERRUPTED, why))
    for session in state.sessions.values():
        for commit in list(session.queued):
            await run.writer.rescue(session, commit)
            run.journal.record(PushRefused(session.number, commit, f"Not judged: {why}. Push it again."))
    disks = await backend.disks()
    kept = [s for s in state.sessions.values() if s.kept_at and retry_kept and (s.disk in disks or backend.loses_disks)]
    await asyncio.gather(*(rescue(run, session) for session in (*state.open_sessions.values(), *kept)))
    needed = {session.disk for session in state.sessions.values() if session.kept_at}
    await asyncio.gather(*map(backend.remove_disk, await backend.disks() - needed))
