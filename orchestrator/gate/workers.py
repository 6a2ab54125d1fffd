"""The gate's sandboxes and their disks. Each starts from a copy of the last disk that was kept, so builds stay warm."""

import asyncio
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from orchestrator.concurrency import BackgroundTasks, alongside, unless
from orchestrator.gate.worker_api import GateApi
from orchestrator.sandbox.contract import Exit, ManagedBackend, SandboxError, SandboxSpec, running
from orchestrator.settings import Settings

MOST_CANDIDATES = 4  # disks of finished jobs, kept in case their trees land


@dataclass(frozen=True)
class _Attempt:
    disk: str
    seed: str | None
    unwanted: asyncio.Event  # not a cancellation, which could interrupt the sandbox's removal
    life: asyncio.Task[Exit | None]  # ends when the sandbox is gone; None if it ran out of time, or was unwanted


@dataclass(eq=False)
class Candidate:
    """A job whose disk may become the seed."""

    commit: str
    attempt: _Attempt | None = None
    is_running: bool = True
    is_usable: bool = False


class Workers:
    def __init__(self, settings: Settings, branch: str, backend: ManagedBackend, door: Path) -> None:
        self._settings, self._branch, self._backend, self._door = settings, branch, backend, door
        self._warm: _Attempt | None = None
        self._candidates: list[Candidate] = []  # the oldest first
        self._latest: Candidate | None = None
        self._attempts: list[_Attempt] = []
        self._tasks = BackgroundTasks()

    def start(
        self, api: GateApi, seconds: float, is_cold: bool, candidate: Candidate | None
    ) -> asyncio.Task[Exit | None]:
        """Returns the sandbox's life, which dismissing the `api` ends."""
        disk, seed, unwanted = f"gate-{secrets.token_hex(4)}", None if is_cold else self._warm, api.dismissed
        life = self._tasks.start(self._live(disk, seed, api, seconds, unwanted))
        life.add_done_callback(lambda _: self._remove_spent_disks())
        self._attempts.append(attempt := _Attempt(disk, seed.disk if seed else None, unwanted, life))
        if candidate:
            candidate.attempt = attempt
        return life

    @contextmanager
    def candidate(self, commit: str) -> Iterator[Candidate]:
        """For the length of a job, and afterwards if it `is_usable`."""
        self._latest = candidate = Candidate(commit)
        self._candidates.append(candidate)
        try:
            yield candidate
        finally:
            candidate.is_running = False
            kept = self._finished()[-MOST_CANDIDATES:]
            self._candidates = [each for each in self._candidates if each.is_running or each in kept]
            self._remove_spent_disks()

    def keep_warm(self, commit: str | None) -> None:
        """The jobs that began before it, and have ended, will not land now."""
        finished = self._finished()
        if named := [each for each in finished if each.commit == commit or (not commit and each is self._latest)]:
            self._warm, passed_over = named[-1].attempt, finished[: finished.index(named[-1]) + 1]
            self._candidates = [each for each in self._candidates if each not in passed_over]
            self._remove_spent_disks()

    async def close(self) -> None:
        for attempt in self._attempts:
            attempt.unwanted.set()
        await self._tasks.join()

    def _finished(self) -> list[Candidate]:
        return [each for each in self._candidates if each.is_usable and each.attempt]

    async def _live(
        self, disk: str, seed: _Attempt | None, api: GateApi, seconds: float, unwanted: asyncio.Event
    ) -> Exit | None:
        environment = self._settings.config.sandbox.env | {"SWARM_TOKEN": api.token, "SWARM_BRANCH": self._branch}
        spec = SandboxSpec(
            disk, ["swarm-check"], disk, environment, self._door, seed.disk if seed else None, has_services=True
        )
        try:
            await unless(unwanted, self._prepare(spec, seed))
            if unwanted.is_set():
                return None
            async with running(self._backend, spec, is_prepared=True) as sandbox, asyncio.timeout(seconds) as clock:
                api.clock = clock
                api.may_begin.set()
                async with alongside(api.heartbeat.watch(sandbox), _once(unwanted)) as endings:
                    done, _ = await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
                api.clock = None
                return done.pop().result()
        except TimeoutError:
            return None
        except SandboxError as error:  # the engine may only have stumbled
            return Exit(1, str(error))
        finally:
            api.dismiss()

    async def _prepare(self, spec: SandboxSpec, seed: _Attempt | None) -> None:
        if seed:
            await asyncio.shield(seed.life)  # nothing may still be writing to it
        await self._backend.prepare(spec)

    def _remove_spent_disks(self) -> None:
        living = [attempt for attempt in self._attempts if not attempt.life.done()]
        kept = (self._warm, *(candidate.attempt for candidate in self._candidates), *living)
        needed = {attempt.disk for attempt in kept if attempt} | {attempt.seed for attempt in living}
        spent = [attempt.disk for attempt in self._attempts if attempt.disk not in needed]
        self._attempts = [attempt for attempt in self._attempts if attempt.disk in needed]
        if spent:
            self._tasks.start(self._remove(spent))

    async def _remove(self, disks: list[str]) -> None:
        """What cannot be removed now is removed when the run ends."""
        await asyncio.gather(*map(self._backend.remove_disk, disks), return_exceptions=True)


async def _once(event: asyncio.Event) -> Exit | None:
    await event.wait()
    return None
