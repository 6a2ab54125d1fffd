"""What a plug-in implements to run sandboxes somewhere new: four methods. swarm supplies the rest."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from orchestrator.errors import SetupError
from orchestrator.rules.workers import Headroom
from orchestrator.sandbox.contract import Capacity, Sandbox, SandboxSpec


class Backend(Protocol):
    async def start(self, spec: SandboxSpec) -> Sandbox:
        """Runs `bin/swarm-enter` of the tools with `spec.command`, in the workspace of `spec.disk`."""

    async def remove_sandboxes(self) -> None:
        """All of this project's, whoever started them, and no other project's."""

    async def disks(self) -> set[str]: ...

    async def remove_disk(self, disk: str) -> None: ...


@dataclass(frozen=True)
class BackendContext:
    """What a back end's factory is given."""

    project: str  # an id to label sandboxes and disks with
    folder: Path  # for its own use, inside .swarm/
    tools: Path  # every sandbox needs this folder
    clis: Sequence[Path]  # and these, side by side in one
    image: str | None
    memory: int  # bytes, for each sandbox
    processes: int
    options: Mapping[str, Any]  # `sandbox.options`


class WithDefaults:
    """A `Backend` as the supervisor uses it. It may name, in `swarm_overrides`, the defaults that it replaces."""

    loses_disks = False

    def __init__(self, kind: str, backend: Backend) -> None:
        self.kind = kind
        self.start, self.remove_sandboxes = backend.start, backend.remove_sandboxes
        self.disks, self.remove_disk = backend.disks, backend.remove_disk
        for name in getattr(backend, "swarm_overrides", ()):
            if name.startswith("_") or name not in vars(WithDefaults) or not hasattr(backend, name):
                raise SetupError(f"the plug-in `{kind}` cannot override `{name}`. Remove it from `swarm_overrides`.")
            setattr(self, name, getattr(backend, name))

    def opened(self) -> AbstractAsyncContextManager[object]:
        return nullcontext()

    async def prepare(self, spec: SandboxSpec) -> None:
        pass

    async def disk_sizes(self) -> dict[str, int]:
        return {}

    def capacity(self) -> Capacity:
        return Capacity(None, None)

    async def headroom(self) -> Headroom | None:
        return None

    async def service_memory(self) -> int:
        return 0

    def storage(self) -> list[Path]:
        return []

    def place_of(self, disk: str) -> str:
        return f"the {self.kind} disk {disk}"
