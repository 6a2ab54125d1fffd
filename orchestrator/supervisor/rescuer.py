"""Makes sure that an ended session's work is safe before its task is handed on."""

import asyncio
import secrets

from orchestrator.door.routes import Holder, permissions_for
from orchestrator.door.tokens import Push, PushStatus, Verdict
from orchestrator.errors import Refusal
from orchestrator.journal.events import (
    Outcome,
    PushRefused,
    PushWithdrawn,
    SessionEnded,
    SessionStarted,
    WorkSaved,
    WorkspaceKept,
)
from orchestrator.journal.store import Journal
from orchestrator.journal.team import Session
from orchestrator.sandbox.contract import DiskLost, Exit, Purpose, SandboxError, running
from orchestrator.sandbox.heartbeat import Heartbeat
from orchestrator.settings import Settings
from orchestrator.supervisor.sandboxes import Sandboxes
from orchestrator.text import last_lines
from orchestrator.upstream.rescue_refs import unsaved
from orchestrator.upstream.writer import Writer

MAX_SECONDS = 600
MAX_COMMITS = 1000


class SaveApi:
    """Answers `swarm-step save`, for one session. Files larger than `max_file` are left out."""

    def __init__(
        self, journal: Journal, writer: Writer, session: Session, max_file: int | None, has_checkpoints: bool
    ) -> None:
        self._journal, self._writer, self._session = journal, writer, session
        self._max_file, self._has_checkpoints = max_file, has_checkpoints

    async def unlanded(self, commits: list[str]) -> dict[str, object]:
        repository, tip = self._writer.repository, self._journal.state.git.tip
        found = await asyncio.to_thread(unsaved, repository, tip, self._session, commits[:MAX_COMMITS])
        return {"ref": self._session.rescue_ref, "commits": found + commits[MAX_COMMITS:], "max_file": self._max_file}

    async def push(self, push: Push) -> Verdict:
        if push.ref != self._session.rescue_ref or push.commit is None:
            raise Refusal(f"this token can only push to {self._session.rescue_ref}.")
        await self._writer.rescue(self._session, push.commit)
        return Verdict(PushStatus.ACCEPTED, "")

    async def saved(self) -> None:
        self._journal.record(WorkSaved(self._session.number))
        if self._has_checkpoints:
            await self._writer.settle_checkpoint(self._session, is_needed=False)


class Rescuer:
    def __init__(self, settings: Settings, journal: Journal, writer: Writer, sandboxes: Sandboxes) -> None:
        self._settings, self._journal, self._writer = settings, journal, writer
        self._sandboxes, self._backend = sandboxes, sandboxes.backend

    def save_api(self, session: Session) -> SaveApi:
        # What filled a disk could never be pushed, and copying it into git would fill the disk again.
        max_file = self._settings.config.gate.max_push if session.disk in self._sandboxes.oversized else None
        return SaveApi(self._journal, self._writer, session, max_file, self._backend.loses_disks)

    async def rescue(self, session: Session) -> None:
        """From a fresh sandbox on the session's disk, since the host runs no git there. On failure the disk is kept."""
        self._sandboxes.clones[session.disk].append(session.commit)  # all that is known after a restart
        exit = await self._try(session)
        if exit and not session.saved and exit.status > 128:  # that sandbox was killed, which says nothing of the disk
            exit = await self._try(session)
        if session.saved:
            return
        await self._writer.settle_checkpoint(session, is_needed=True)
        if exit is None:
            self._journal.record(WorkSaved(session.number))
        else:
            place = self._backend.place_of(session.disk)
            self._journal.record(WorkspaceKept(session.number, place, last_lines(exit.output, 3)))

    async def rescue_all(self, why: str, retry_kept: bool) -> None:
        """With no sandbox left running: save every session's work, then remove the disks that hold nothing more."""
        state, backend = self._journal.state, self._backend
        await backend.remove_sandboxes()
        if state.team.has_lost_sessions:
            await self._adopt_disks()
        for session in list(state.team.open_sessions.values()):
            if session.outcome is None:
                self._journal.record(SessionEnded(session.number, Outcome.INTERRUPTED, why))
        for session in state.team.sessions.values():
            for commit in list(session.queued):
                await self._writer.rescue(session, commit)
                self._journal.record(
                    PushWithdrawn(session.number, commit, until_next_run=True),
                    PushRefused(session.number, commit, f"Not judged: {why}. Push it again."),
                )
        disks = await backend.disks()
        kept = [session for session in state.team.sessions.values() if session.kept_at and retry_kept]
        kept = [session for session in kept if session.disk in disks or backend.loses_disks]
        await asyncio.gather(*map(self.rescue, (*state.team.open_sessions.values(), *kept)))
        await self.remove_spent_disks()

    async def remove_spent_disks(self) -> None:
        needed = {session.disk for session in self._journal.state.team.sessions.values() if session.kept_at}
        await asyncio.gather(*map(self._backend.remove_disk, await self._backend.disks() - needed))

    async def _adopt_disks(self) -> None:
        """Gives a session to each worker's disk that has none, so that it is rescued like any other."""
        sessions = self._journal.state.team.sessions
        known = {session.disk for session in sessions.values() if not session.saved}
        for disk in sorted(await self._backend.disks() - known):
            if disk.startswith("agent-"):
                number, agent, tip = len(sessions) + 1, disk.rpartition("-")[0], self._journal.state.git.tip
                log = f"agent_{tip[:6]}_{agent}_{number}.log"
                self._journal.record(SessionStarted(number, agent, None, disk, log, commit=tip))

    async def _try(self, session: Session) -> Exit | None:
        """None if the disk is lost."""
        sandboxes, api = self._sandboxes, self.save_api(session)
        heartbeat, has = Heartbeat(self._settings.config.sandbox.frozen_after), sandboxes.clones[session.disk]
        token = sandboxes.tokens.issue(permissions_for(Holder.RESCUE, api, heartbeat, push=api.push, has=has))
        name = f"rescue-{secrets.token_hex(4)}"
        spec = sandboxes.spec(name, ["swarm-step", "save"], session.agent, session.disk, token, Purpose.RESCUE)
        try:
            async with running(self._backend, spec) as sandbox, asyncio.timeout(MAX_SECONDS):
                return await heartbeat.watch(sandbox)
        except DiskLost:
            return None
        except (SandboxError, TimeoutError) as error:
            return Exit(1, str(error) or "it took too long")
        finally:
            sandboxes.tokens.revoke(token)
