"""The real supervisor, for the project in this folder, with a back end whose agents live in another process."""

import asyncio
import json
import sys
from dataclasses import dataclass
from pathlib import Path

from costs import log_children

from orchestrator.checkout import Checkout
from orchestrator.journal.state import State
from orchestrator.launch.live_view import watch_run
from orchestrator.launch.user_files import UserFiles
from orchestrator.project import Project
from orchestrator.sandbox.contract import SOCKET_NAME, Exit, Purpose, Sandbox, SandboxSpec
from orchestrator.sandbox.plain import Plain
from orchestrator.sandbox.toolkit import toolkit
from orchestrator.supervisor.run_spec import RunSpec, StartingPoint


@dataclass(frozen=True)
class LightSandbox:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def wait(self) -> Exit:
        await self.reader.read()
        return Exit(1, "the light agent hung up")

    async def remove(self) -> None:
        self.writer.close()


class Light(Plain):
    """The gate's sandboxes are real processes, as with `sandbox.kind: none`."""

    def __init__(self, project: Project, crowd: Path) -> None:
        super().__init__(project, toolkit(), ())
        self._crowd = crowd

    async def start(self, spec: SandboxSpec) -> Sandbox:  # type: ignore[override]
        if spec.purpose is not Purpose.WORK:
            return await super().start(spec)
        reader, writer = await asyncio.open_unix_connection(self._crowd)
        orders = [spec.environment["SWARM_AGENT"], str(spec.door / SOCKET_NAME), spec.environment["SWARM_TOKEN"]]
        writer.write(json.dumps(orders).encode() + b"\n")
        return LightSandbox(reader, writer)


def main() -> None:
    checkout, state = Checkout(Path.cwd()), State()
    project, files = Project.at(checkout.root), UserFiles(checkout, state)
    source = StartingPoint(checkout.root, checkout.branch(), checkout.head())
    backend = Light(project, Path(sys.argv[1]))
    log_children(Path(sys.argv[2]))
    with project.locked():
        watch_run(RunSpec(project, source, files.settings(state), files, backend, "scripted, no model", print, files))


if __name__ == "__main__":
    main()
