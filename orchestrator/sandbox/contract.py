"""What every back end offers. tests/sandbox/test_contract.py holds them all to it."""

import asyncio
import logging
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Protocol

from orchestrator.concurrency import BackgroundTasks
from orchestrator.errors import SwarmError
from orchestrator.rules.workers import Headroom

UID = 1000
WORKSPACE = "/workspace"
HOME = "/home/agent"
SEED = "/seed"
TOOLS = "/opt/swarm/tools"
CLI = "/opt/swarm/cli"
PYTHON = "/opt/swarm/python"  # in an image that has a base
DOOR = "/run/swarm"
SOCKET_NAME = "door.sock"
OUTPUT_KEPT = 8 * 1024
PROJECT_LABEL = "swarm.project"
DISK_LABEL = "swarm.disk"

_log = logging.getLogger(__name__)
_starting = BackgroundTasks()


class Purpose(Enum):
    """Matters where room can run out, or a disk be lost."""

    WORK = "work"  # it can wait for room, and has to give way
    CHECK = "check"  # the gate's or a review's, which the whole team may be waiting for
    RESCUE = "rescue"  # of no use without the disk that it names


@dataclass(frozen=True)
class SandboxSpec:
    name: str
    command: Sequence[str]
    disk: str  # a workspace and a home, created on first use, which outlive the sandbox
    environment: Mapping[str, str]
    door: Path  # the folder of the door's socket
    seed: str | None = None  # another disk, readable at $SWARM_SEED
    has_services: bool = False  # whether it gets the services that have an image. `start` returns when they are ready
    purpose: Purpose = Purpose.CHECK
    is_agent: bool = False  # so on a busy machine it gets less CPU than the gate's sandboxes

    @property
    def socket(self) -> Path:
        return self.door / SOCKET_NAME


@dataclass(frozen=True)
class Capacity:
    """What there is for all sandboxes, in bytes. None where that cannot be known from here."""

    memory: int | None
    disk: int | None
    cores: float | None = None


@dataclass(frozen=True)
class Exit:
    status: int
    output: str  # the end of it
    exhausted: str | None = None  # the limit that it ran into
    is_imposed: bool = False  # the cluster took it away, or lost it


class SandboxError(SwarmError):
    """The back end is broken, which is never an agent's fault."""


class DiskLost(SandboxError):
    pass


class Sandbox(Protocol):
    async def wait(self) -> Exit: ...

    async def remove(self) -> None:
        """Returns when all of its processes are gone, even frozen ones."""


class ManagedBackend(Protocol):
    """All that the supervisor asks of a back end. A plug-in needs only the four methods of `backend.Backend`."""

    @property
    def kind(self) -> str: ...

    @property
    def loses_disks(self) -> bool:
        """Whether a disk can vanish with the machine that it is on."""

    def opened(self) -> AbstractAsyncContextManager[object]:
        """Everything else is used inside this."""

    async def prepare(self, spec: SandboxSpec) -> None:
        """Waits until there is a place to start it. This may take long, and can be cancelled."""

    async def start(self, spec: SandboxSpec) -> Sandbox: ...

    async def remove_sandboxes(self) -> None:
        """All of this project's, whoever started them, and no other project's."""

    async def disks(self) -> set[str]: ...

    async def remove_disk(self, disk: str) -> None: ...

    async def disk_sizes(self) -> dict[str, int]:
        """In bytes. It may take a while."""

    def capacity(self) -> Capacity: ...

    async def headroom(self) -> Headroom | None:
        """Since the last call. None if that is not known, or if sandboxes share ports and /tmp."""

    async def service_memory(self) -> int:
        """What one sandbox's services hold now, in containers of their own."""

    def storage(self) -> list[Path]:
        """Where on this machine the disks take up space, if that is outside the project."""

    def place_of(self, disk: str) -> str:
        """Where the user can find a disk's workspace."""


class OnOneMachine:
    """The part of `ManagedBackend` that only a cluster has work to do for."""

    loses_disks = False

    def opened(self) -> AbstractAsyncContextManager[object]:
        return nullcontext()

    async def prepare(self, spec: SandboxSpec) -> None:
        pass


@asynccontextmanager
async def running(backend: ManagedBackend, spec: SandboxSpec, is_prepared: bool = False) -> AsyncIterator[Sandbox]:
    """A sandbox that is gone afterwards, even if the caller is cancelled while it starts."""
    if not is_prepared:
        await backend.prepare(spec)
    _log.debug("starting %s on the disk %s", spec.name, spec.disk)
    starting = _starting.start(backend.start(spec))
    try:
        yield await asyncio.shield(starting)
    finally:
        await asyncio.shield((await starting).remove())
        _log.debug("removed %s", spec.name)


def isolated_environment(spec: SandboxSpec) -> dict[str, str]:
    return {**spec.environment, **isolated_places(SEED if spec.seed else ""), "SWARM_SOCKET": f"{DOOR}/{SOCKET_NAME}"}


def isolated_places(seed: str) -> dict[str, str]:
    """The same, in every back end that has a file system of its own."""
    places = {"HOME": HOME, "SWARM_TOOLS": TOOLS, "SWARM_CLI": CLI, "SWARM_SEED": seed, "SWARM_ISOLATED": "1"}
    return places | {"PIP_BREAK_SYSTEM_PACKAGES": "1"}  # they are read-only, yet Debian's pip refuses even `--user`
