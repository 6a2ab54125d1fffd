"""Keeps a run in step with the user's remote: the followed branch, and the forge's issues and pull requests."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

from orchestrator.concurrency import now, task_group
from orchestrator.config.follow import Follow
from orchestrator.config.forge import ForgeSettings
from orchestrator.daemon_thread import DaemonThread
from orchestrator.errors import SetupError, SwarmError
from orchestrator.forge import Forge, ForgeError, open_forge
from orchestrator.gate.user_pushes import UserPushes
from orchestrator.journal import events as ev
from orchestrator.journal.store import Journal
from orchestrator.project import Project
from orchestrator.remote import forge_tasks
from orchestrator.remote.branches import Target
from orchestrator.remote.delivery import deliver, task_prefix
from orchestrator.remote.follow import bring_in
from orchestrator.remote.inbox import Inbox
from orchestrator.remote.transport import fetch_followed
from orchestrator.settings import Settings
from orchestrator.text import one_line
from orchestrator.upstream.home import take_from_home
from orchestrator.upstream.writer import Writer

LAST_PAUSES = (0, 1, 2, 4, 8, 15)  # before each try to look, when the run would otherwise end

T = TypeVar("T")


@dataclass
class _Source:
    name: str
    every: float
    sync: Callable[[bool], Awaitable[None]]  # it is told whether the run is about to start or end
    not_before: float = 0  # for a rate limit
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class RemoteSync:
    def __init__(
        self, settings: Settings, journal: Journal, writer: Writer, turns: UserPushes, project: Project, root: Path
    ) -> None:
        self._settings, self._journal, self._state = settings, journal, journal.state
        self._writer, self._turns, self._project, self._root = writer, turns, project, root
        self._sources: list[_Source] = []
        self._followed_at: object = None  # how far the team was at the last merge before an end
        self._delivered: object = None
        follow, forge = settings.config.follow, settings.config.forge
        client = open_forge(forge) if forge else None
        if follow:
            self._sources.append(_Source("follow", follow.every, partial(self._follow, follow, client)))
        if forge and client:
            self._sources.append(_Source("forge", forge.every, partial(self._forge, forge, client, Inbox(client))))

    async def start(self) -> None:
        """A mistake in the settings keeps the run from starting. An outage does not."""
        for source in self._sources:
            if (
                (error := await self._try(source, True))
                and not isinstance(error, _Unpublished)
                and not _is_passing(error)
            ):
                raise SetupError(f"{source.name}: {error}")

    async def serve(self) -> None:
        """Until cancelled."""

        async def poll(source: _Source) -> None:
            while True:
                await asyncio.sleep(source.every)
                await self._try(source, False)

        async with task_group() as group:
            for source in self._sources:
                group.create_task(poll(source))
            await asyncio.Event().wait()

    async def settle(self) -> str | None:
        """A last look before the run ends. Returns what stood in its way."""
        for source in self._sources:
            for pause in LAST_PAUSES:
                await asyncio.sleep(pause)
                if not (error := await self._try(source, True)) or not _is_passing(error):
                    break
            if error:
                return f"{source.name}: {error}"
        return None

    async def _try(self, source: _Source, is_final: bool) -> SwarmError | None:
        async with source.lock:
            known, failure = self._state.remote.problems.get(source.name), None
            if now() < source.not_before:
                return ForgeError(known or "", is_passing=True)
            try:
                await source.sync(is_final)
            except SwarmError as error:
                source.not_before = now() + (error.retry_after or 0) if isinstance(error, ForgeError) else 0
                failure = error
            if (problem := one_line(str(failure), 600) if failure else None) != known:
                self._journal.record(ev.RemoteTried(source.name, problem))
            return failure

    async def _follow(self, follow: Follow, forge: Forge | None, is_final: bool) -> None:
        """Each merge has the branch tested again, so a busy remote may hold up neither the gate nor the run's end."""
        state = self._state
        progress = (state.git.landings, bool(state.backlog.unfinished), state.goal.state)
        if (self._followed_at == progress) if is_final else not state.backlog.unfinished or state.team.is_paused:
            return
        commit = await self._in_thread(fetch_followed, self._root, self._writer.repository, follow, forge)
        if is_final or (state.tests.is_measured and not self._turns.is_the_teams_turn):
            await self._in_thread(self._take_in, commit)
            await bring_in(self._journal, self._writer, follow.ref, commit)
        self._followed_at = progress if is_final else self._followed_at

    def _take_in(self, commit: str) -> None:
        """Until the user has its submodules' commits and LFS files, the remote's commit cannot be checked out."""
        if not self._writer.repository.contains(self._state.git.tip, commit):
            take_from_home(self._writer.repository, self._root, commit, self._settings.config.without)

    async def _forge(self, settings: ForgeSettings, forge: Forge, inbox: Inbox, is_final: bool) -> None:
        state, record = self._state, self._journal.record
        if settings.issues:
            expected = [number for task, number in state.user.issues.items() if task in state.backlog.unfinished]
            labelled = await self._in_thread(inbox.issues, settings.issues.label, expected)
            if events := list(forge_tasks.from_issues(state, labelled)):
                record(*events)
        branches = [name for name, pull in state.remote.pull_requests.items() if pull.state == "open"]
        for news in await self._in_thread(inbox.news, branches, set(state.remote.feedback)):
            if events := list(forge_tasks.from_feedback(state, news, self._settings.config.attempts)):
                record(*events)
        await self._update_pull_requests(settings, forge)

    async def _update_pull_requests(self, settings: ForgeSettings, forge: Forge) -> None:
        state, loop = self._state, asyncio.get_running_loop()
        pulls = [(pull.branch, pull.state) for pull in state.remote.pull_requests.values()]
        version = (state.git.code_version, len(state.backlog.done), state.remote.followed, pulls)
        if version == self._delivered or not state.git.landings:
            return

        def record(branches: Sequence[ev.Published], seen: Sequence[ev.PullRequestSeen]) -> None:
            asyncio.run_coroutine_threadsafe(self._record(*branches, *seen), loop).result()

        wanted = [branch for branch in state.remote.branches.values() if branch.wants_pull_request]
        shapes = {(b.onto, b.branch.rpartition("/")[0] if b.is_per_task else b.branch, b.is_per_task) for b in wanted}
        problems = []
        for onto, branch, is_per_task in (
            sorted(shapes) or [("", task_prefix(state), True)] * settings.open_pull_requests
        ):
            target = Target("", onto, branch, is_per_task, settings.open_pull_requests)
            problems += (
                await self._in_thread(deliver, self._project, self._settings.config, target, forge, record)
            ).problems
        if problems:
            raise _Unpublished(f"{'; '.join(problems)}.")
        self._delivered = version

    async def _record(self, *events: ev.Event) -> None:
        self._journal.record(*events)

    @cached_property
    def _thread(self) -> DaemonThread:
        return DaemonThread("remote")

    async def _in_thread(self, job: Callable[..., T], *arguments: object) -> T:
        """One that a stop does not wait for."""
        return await asyncio.wrap_future(self._thread.submit(partial(job, *arguments)))


class _Unpublished(SwarmError):
    pass


def _is_passing(error: SwarmError) -> bool:
    return isinstance(error, ForgeError) and error.is_passing
