"""No sandbox at all: processes with a folder, a home and an emptied environment, and every right of the user's."""

import os
from collections.abc import Sequence
from pathlib import Path

from orchestrator.project import Project
from orchestrator.sandbox.contract import SOCKET_NAME, SandboxSpec
from orchestrator.sandbox.host import host_python
from orchestrator.sandbox.local import Child, LocalDisks, priority_of


class Plain(LocalDisks):
    kind = "none"

    def __init__(self, project: Project, tools: Path, clis: Sequence[Path]) -> None:
        super().__init__(project)
        self._tools, self._clis = tools, clis

    async def start(self, spec: SandboxSpec) -> Child:
        disk = self._disk(spec.disk)
        environment = {
            "PATH": os.environ.get("PATH", os.defpath),
            "LANG": os.environ.get("LANG", "C.UTF-8"),
            **spec.environment,
            **priority_of(spec),
            "HOME": str(disk / "home"),
            "GIT_CEILING_DIRECTORIES": str(disk),  # the user's own repository is just above
            "SWARM_PYTHON": host_python(),
            "SWARM_TOOLS": str(self._tools),
            "SWARM_CLI": str(self._clis[0].parent) if self._clis else "",
            "SWARM_SOCKET": str(spec.door / SOCKET_NAME),
            "SWARM_SEED": str(self._disk(spec.seed)) if spec.seed else "",
            "SWARM_ISOLATED": "",
        }
        command = [str(self._tools / "bin" / "swarm-enter"), *spec.command]
        return Child(*await self._spawn(spec.name, command, environment, disk / "workspace"))
