"""Sandboxes as containers on a Docker engine, with volumes as their disks."""

import asyncio
import io
import os
import shutil
import tarfile
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

from docker import DockerClient
from docker.errors import APIError, NotFound
from docker.types import LogConfig, Mount

from orchestrator.config.sandbox import SandboxSettings
from orchestrator.rules.workers import Headroom
from orchestrator.sandbox import contract
from orchestrator.sandbox.contract import DISK_LABEL, PROJECT_LABEL, Capacity, OnOneMachine, SandboxSpec
from orchestrator.sandbox.engine import Container, Engine, Facts, usages
from orchestrator.sandbox.image import Image
from orchestrator.sandbox.load import KERNEL_FILES, LoadMeter, other_machine, this_machine
from orchestrator.sandbox.relay import Attachment
from orchestrator.sandbox.sidecars import SERVICE_LABEL, WithSidecars

_PARTS = {"workspace": contract.WORKSPACE, "home": contract.HOME}
_DOOR_DISK = "door"  # the volume with the relay's socket
_GATE_LABEL = "swarm.gate"
AGENT_CPU_SHARES = 128  # the gate's containers have the engine's default, 1024


class DockerDisks(OnOneMachine):
    """The part that needs no image, which is all that cleaning up takes."""

    kind = "docker"

    def __init__(self, project: str) -> None:
        self._project = project
        self._engine = Engine()
        self._ours = f"{PROJECT_LABEL}={project}"

    async def remove_sandboxes(self) -> None:
        found = await self._engine(lambda client: client.api.containers(all=True, filters={"label": self._ours}))
        await asyncio.gather(*(Container(self._engine, container["Id"]).remove() for container in found))

    async def disks(self) -> set[str]:
        found = await self._engine(lambda client: client.api.volumes(filters={"label": self._ours}))
        return {volume["Labels"][DISK_LABEL] for volume in found["Volumes"] or ()}

    async def remove_disk(self, disk: str) -> None:
        def remove(client: DockerClient) -> None:
            for part in _PARTS:
                with suppress(NotFound):
                    client.api.remove_volume(self._volume(disk, part))

        await self._engine(remove)

    async def disk_sizes(self) -> dict[str, int]:
        sizes: Counter[str] = Counter()
        for volume in await self._engine(_volumes_with_sizes):
            if (labels := volume["Labels"] or {}).get(PROJECT_LABEL) == self._project:
                sizes[labels[DISK_LABEL]] += volume["UsageData"]["Size"]
        return dict(sizes)

    def place_of(self, disk: str) -> str:
        return f"the Docker volume {self._volume(disk, 'workspace')}"

    def _volume(self, disk: str, part: str) -> str:
        return f"swarm-{self._project}-{disk}-{part}"


class Docker(DockerDisks):
    def __init__(self, project: str, settings: SandboxSettings, image: Image, facts: Facts) -> None:
        super().__init__(project)
        self._settings, self._image, self._facts = settings, image, facts
        self._uses_relay = facts.is_elsewhere if settings.relay == "auto" else settings.relay
        self._relay: tuple[Container, Attachment] | None = None
        self._relay_turn = asyncio.Lock()
        self._meter = LoadMeter()

    async def start(self, spec: SandboxSpec) -> Container | WithSidecars:
        labels = {PROJECT_LABEL: self._project} | ({} if spec.is_agent else {_GATE_LABEL: "true"})
        cpu_shares = AGENT_CPU_SHARES if spec.is_agent and self._facts.has_cpu_shares else None

        def start(client: DockerClient) -> str:
            confined = self._confined(spec.name, contract.isolated_environment(spec), self._mounts(spec))
            confined["labels"] = labels
            container = client.containers.create(
                entrypoint=[f"{contract.TOOLS}/bin/swarm-enter"],
                command=list(spec.command),
                working_dir=contract.WORKSPACE,
                tmpfs={"/tmp": "exec,mode=1777"},
                log_config=LogConfig(type="json-file", config={"max-size": "1m", "max-file": "2"}),
                cpu_shares=cpu_shares,
                **confined,
            )
            try:
                if self._facts.storage_driver == "fuse-overlayfs":
                    container.put_archive("/", _root_without_group_rights())
                container.start()
            except APIError:
                container.remove(force=True)
                raise
            return str(container.id)

        if self._uses_relay:
            await self._keep_relay(spec.door / contract.SOCKET_NAME)
        main = Container(self._engine, await self._engine(start))
        if not (spec.has_services and self._settings.sidecars):
            return main
        sandbox = WithSidecars(main)
        try:
            await sandbox.start(self._settings, labels, cpu_shares)
        except BaseException:
            await sandbox.remove()
            raise
        return sandbox

    def capacity(self) -> Capacity:
        disk = min((shutil.disk_usage(place).free for place in self.storage()), default=None)
        return Capacity(self._facts.memory, disk, self._facts.cores)

    async def headroom(self) -> Headroom | None:
        """A container's /proc shows the whole machine, so the relay can tell of one that is out of sight."""
        if self._relay:
            machine = other_machine(await self._relay[0].output_of("cat", *KERNEL_FILES))
        elif self._facts.is_elsewhere:
            return None
        else:
            machine = this_machine()
        gate = await self._engine(lambda client: usages(client, [self._ours, _GATE_LABEL]))
        return self._meter.headroom({"machine": machine}, gate)

    async def service_memory(self) -> int:
        def measure(client: DockerClient) -> int:
            held = {}
            for found in client.api.containers(filters={"label": [self._ours, SERVICE_LABEL]}):
                with suppress(APIError, KeyError):  # it has just gone
                    usage = client.api.stats(found["Id"], stream=False, one_shot=True)["memory_stats"]["usage"]
                    held[found["Labels"][SERVICE_LABEL]] = usage
            return int(sum(held.values()))

        return await self._engine(measure)

    async def remove_sandboxes(self) -> None:
        self._relay = None
        await super().remove_sandboxes()

    async def remove_disk(self, disk: str) -> None:
        if disk == _DOOR_DISK:
            await self._remove_relay()
        await super().remove_disk(disk)

    def storage(self) -> list[Path]:
        return [] if self._facts.is_elsewhere or not os.path.isdir(self._facts.root) else [Path(self._facts.root)]

    async def _keep_relay(self, door: Path) -> None:
        """Its input closes when the supervisor dies, which ends it."""

        def start(client: DockerClient) -> tuple[str, Any]:
            # The volume takes its owner from the image's folder, so it is mounted where the agent's user has one.
            mounts = [self._mount(contract.WORKSPACE, _DOOR_DISK, "workspace")]
            container = client.containers.create(
                entrypoint=[f"{contract.TOOLS}/bin/swarm-relay", f"{contract.WORKSPACE}/{contract.SOCKET_NAME}"],
                command=[],
                stdin_open=True,
                log_config=LogConfig(type="none"),  # it carries the tokens
                **self._confined(f"relay-{os.urandom(3).hex()}", {"SWARM_TOOLS": contract.TOOLS}, mounts),
            )
            stream = container.attach_socket(params={"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1})
            container.start()
            return str(container.id), stream

        async with self._relay_turn:
            if self._relay is None or not self._relay[1].is_alive:
                await self._remove_relay()
                container, stream = await self._engine(start)
                self._relay = (Container(self._engine, container), Attachment(stream, door))
                await self._relay[1].ready()

    async def _remove_relay(self) -> None:
        relay, self._relay = self._relay, None
        if relay:
            await relay[0].remove()

    def _confined(self, name: str, environment: dict[str, str], mounts: list[Mount]) -> dict[str, Any]:
        return {
            "image": self._image.tag,
            "name": f"swarm-{self._project}-{name}",
            "environment": environment | {"SWARM_PYTHON": self._image.python},
            "labels": {PROJECT_LABEL: self._project},
            "mounts": mounts + [Mount(path, path, type="bind", read_only=True) for path in self._image.lent],
            "user": f"{contract.UID}:{contract.UID}",
            "network_mode": "none",
            "cap_drop": ["ALL"],
            "security_opt": ["no-new-privileges"],
            "init": True,
            "mem_limit": self._settings.memory,
            "memswap_limit": self._settings.memory,
            "pids_limit": self._settings.processes,
            "healthcheck": {"test": ["NONE"]},
            "use_config_proxy": False,  # the user's proxy settings can hold a password
        }

    def _mounts(self, spec: SandboxSpec) -> list[Mount]:
        mounts = [self._mount(target, spec.disk, part) for part, target in _PARTS.items()]
        if spec.seed:
            mounts += [self._mount(f"{contract.SEED}/{part}", spec.seed, part, read_only=True) for part in _PARTS]
        if self._uses_relay:
            return [*mounts, self._mount(contract.DOOR, _DOOR_DISK, "workspace", read_only=True)]
        return [*mounts, Mount(contract.DOOR, str(spec.door), type="bind", read_only=True)]

    def _mount(self, target: str, disk: str, part: str, read_only: bool = False) -> Mount:
        labels = {PROJECT_LABEL: self._project, DISK_LABEL: disk}
        return Mount(target, self._volume(disk, part), read_only=read_only, labels=labels)


def _root_without_group_rights() -> bytes:
    """While `/` has group rights, the kernel asks FUSE for its ACL on every absolute path that a non-owner uses.

    That nearly doubles the time of a suite of short programs.
    """
    root, content = tarfile.TarInfo("/"), io.BytesIO()
    root.type, root.mode = tarfile.DIRTYPE, 0o705
    with tarfile.open(fileobj=content, mode="w") as archive:
        archive.addfile(root)
    return content.getvalue()


def _volumes_with_sizes(client: DockerClient) -> list[dict[str, Any]]:
    """From API 1.52 on they are under `VolumeUsage`, and only if asked for, which the SDK's `df` cannot do."""
    api = client.api
    query = {"type": "volume", "verbose": "true"}
    answer = api.get(f"{api.base_url}/v{api.api_version}/system/df", params=query, timeout=api.timeout)
    answer.raise_for_status()
    usage = answer.json()
    return list((usage.get("VolumeUsage") or {}).get("Items") or usage.get("Volumes") or ())
