"""A sandbox back end. This one confines nothing: a sandbox is a process group, and a disk is a folder."""

import asyncio
import os
import shutil
import signal
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from orchestrator import BackendContext, Exit, SandboxSpec


@dataclass
class ProcessGroup:
    leader: asyncio.subprocess.Process
    log: Path

    async def wait(self) -> Exit:
        status = await self.leader.wait()
        return Exit(status if status >= 0 else 128 - status, self.log.read_text(errors="replace")[-4000:])

    async def remove(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.leader.pid, signal.SIGKILL)
        await self.leader.wait()


class Folders:
    def __init__(self, context: BackendContext) -> None:
        self._folder, self._tools = context.folder, context.tools

    async def start(self, spec: SandboxSpec) -> ProcessGroup:
        disk = self._folder / spec.disk
        for name in ("workspace", "home"):
            (disk / name).mkdir(parents=True, exist_ok=True)
        environment = {
            **spec.environment,
            "PATH": os.environ["PATH"],
            "HOME": str(disk / "home"),
            "GIT_CEILING_DIRECTORIES": str(disk),  # the user's repository is above this folder
            "SWARM_PYTHON": sys.executable,
            "SWARM_TOOLS": str(self._tools),
            "SWARM_SOCKET": str(spec.socket),
            "SWARM_SEED": str(self._folder / spec.seed) if spec.seed else "",
        }
        with (disk / "log").open("wb") as log:
            leader = await asyncio.create_subprocess_exec(
                self._tools / "bin" / "swarm-enter",
                *spec.command,
                cwd=disk / "workspace",
                env=environment,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        return ProcessGroup(leader, disk / "log")

    async def remove_sandboxes(self) -> None:
        """These end by themselves, six seconds after their supervisor. A real back end finds its own by a label."""

    async def disks(self) -> set[str]:
        return {folder.name for folder in self._folder.glob("*")}

    async def remove_disk(self, disk: str) -> None:
        await asyncio.to_thread(shutil.rmtree, self._folder / disk, ignore_errors=True)
