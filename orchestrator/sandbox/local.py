"""What the back ends without an engine share: child processes as sandboxes, folders as disks."""

import asyncio
import os
import shutil
import stat
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from orchestrator.inside.limits import size_of
from orchestrator.project import Project
from orchestrator.rules.workers import Headroom
from orchestrator.sandbox.contract import OUTPUT_KEPT, Capacity, Exit, OnOneMachine, SandboxError, SandboxSpec

MARK = "SWARM_SANDBOX"  # in the environment of every process of a sandbox, which is how strays are found
AGENT_NICENESS = 10  # about a ninth of the weight of the gate's processes


class Child:
    def __init__(self, process: asyncio.subprocess.Process, output: int, mark: str) -> None:
        self.process = process
        self._output, self._mark = output, mark
        self._tail = b""
        os.set_blocking(output, False)
        asyncio.get_running_loop().add_reader(output, self._read)

    async def wait(self) -> Exit:
        status = await self.process.wait()
        self._read()
        return Exit(status if status >= 0 else 128 - status, self._tail.decode(errors="replace"))

    async def remove(self) -> None:
        await self.kill()
        await self.process.wait()
        self._close()

    async def kill(self) -> None:
        await asyncio.to_thread(kill_marked, self._mark)

    def _read(self) -> None:
        with suppress(BlockingIOError):
            if self._output >= 0 and (chunk := os.read(self._output, 1024**2)):
                self._tail = (self._tail + chunk)[-OUTPUT_KEPT:]
            else:
                self._close()

    def _close(self) -> None:
        if self._output >= 0:
            asyncio.get_running_loop().remove_reader(self._output)
            os.close(self._output)
            self._output = -1


class LocalDisks(OnOneMachine):
    def __init__(self, project: Project) -> None:
        self._project, self._id = project, project.id
        self._removing = threading.Lock()  # a sweep may meet a disk that is already being removed

    async def remove_sandboxes(self) -> None:
        await asyncio.to_thread(kill_marked, f"{self._id}/")

    async def disks(self) -> set[str]:
        return {folder.name for folder in self._project.disks.glob("*")}

    async def remove_disk(self, disk: str) -> None:
        def remove() -> None:
            with self._removing:
                remove_tree(self._project.disks / disk)

        await asyncio.to_thread(remove)

    async def disk_sizes(self) -> dict[str, int]:
        return {disk: await asyncio.to_thread(size_of, self._project.disks / disk) for disk in await self.disks()}

    def capacity(self) -> Capacity:
        disk = shutil.disk_usage(self._project.state).free
        return Capacity(psutil.virtual_memory().total, disk, os.cpu_count())

    async def headroom(self) -> Headroom | None:
        return None

    async def service_memory(self) -> int:
        return 0

    def storage(self) -> list[Path]:
        return []

    def place_of(self, disk: str) -> str:
        return str(self._project.disks / disk / "workspace")

    def _disk(self, disk: str) -> Path:
        folder = self._project.disks.absolute() / disk
        for part in ("workspace", "home"):
            (folder / part).mkdir(parents=True, exist_ok=True)
        return folder

    async def _spawn(
        self, name: str, command: Sequence[str], environment: Mapping[str, str], folder: Path
    ) -> tuple[asyncio.subprocess.Process, int, str]:
        mark = f"{self._id}/{name}/"
        reading, writing = os.pipe()
        try:
            process = await asyncio.create_subprocess_exec(
                *command,
                env={**environment, MARK: mark},
                cwd=folder,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=writing,
                stderr=writing,
                start_new_session=True,
            )
        except OSError as error:
            os.close(reading)
            raise SandboxError(f"a sandbox could not be started: {error}") from None
        finally:
            os.close(writing)
        return process, reading, mark


def priority_of(spec: SandboxSpec) -> dict[str, str]:
    """As variables for `swarm-enter`."""
    return {"SWARM_NICE": str(AGENT_NICENESS)} if spec.is_agent else {}


def kill_marked(prefix: str) -> None:
    """Kill every process whose mark starts this way, and their children, until none is left."""
    while marked := [p for p in psutil.process_iter(["environ"]) if _mark_of(p).startswith(prefix)]:
        for process in marked:
            with suppress(psutil.NoSuchProcess):
                for victim in (*process.children(recursive=True), process):
                    with suppress(psutil.NoSuchProcess):
                        victim.kill()
        time.sleep(0.01)


def _mark_of(process: psutil.Process) -> str:
    return str((process.info["environ"] or {}).get(MARK, ""))


def remove_tree(folder: Path) -> None:
    """Also what a sandbox made read-only. Links are never followed."""
    if not folder.exists():
        return
    for parent, names, _ in os.walk(folder):
        for path in (os.path.join(parent, name) for name in names):
            if not os.path.islink(path):
                os.chmod(path, stat.S_IRWXU)
    shutil.rmtree(folder)
