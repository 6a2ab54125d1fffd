"""Sandboxes as containers on a Docker engine, with volumes as their disks."""

import asyncio
import io
import sys
import tarfile
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

import docker
from docker import DockerClient
from docker.errors import APIError, DockerException, NotFound
from docker.types import LogConfig, Mount

from orchestrator.config import schema
from orchestrator.sandbox import contract
from orchestrator.sandbox.contract import Exit, SandboxError, Spec
from orchestrator.sandbox.image import Image
from orchestrator.text import one_line

PROJECT_LABEL = "swarm.project"
DISK_LABEL = "swarm.disk"

_PARTS = {"workspace": contract.WORKSPACE, "home": contract.HOME}
_TIMEOUT = 300

T = TypeVar("T")


def connect() -> DockerClient:
    return docker.from_env(timeout=_TIMEOUT)


def problem() -> str | None:
    """Why the engine cannot be used, if it cannot."""
    try:
        client = connect()
        facts = client.info()
    except (DockerException, OSError) as error:
        if "Permission denied" in str(error):
            return "the engine's socket refuses this user. Join the `docker` group and log in again"
        return "no engine answers. Start Docker, or check DOCKER_HOST"
    is_local = sys.platform == "linux" and client.api.base_url == "http+docker://localhost"
    client.close()
    if not is_local or "Docker Desktop" in facts.get("OperatingSystem", ""):
        return "the engine runs in a VM or on another machine, and cannot mount the door. Run swarm on a Linux host"
    return None


class Engine:
    """Runs docker-py's blocking calls in threads, each with a client of its own: it promises no thread safety."""

    def __init__(self) -> None:
        self._local = threading.local()
        self._threads = ThreadPoolExecutor(4 * schema.MAX_AGENTS, "docker")  # one waits on each container

    async def __call__(self, action: Callable[[DockerClient], T]) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, self._run, action)
        except (DockerException, OSError) as error:
            cause = error.explanation if isinstance(error, APIError) else error
            raise SandboxError(f"Docker failed: {one_line(str(cause), 400)}. Check `docker info`.") from None

    def _run(self, action: Callable[[DockerClient], T]) -> T:
        if not hasattr(self._local, "client"):
            self._local.client = connect()
        return action(self._local.client)


@dataclass(frozen=True)
class Container:
    engine: Engine
    id: str

    async def wait(self) -> Exit:
        def wait(client: DockerClient) -> Exit:
            try:
                status = client.api.wait(self.id)["StatusCode"]
                if status == 0:
                    return Exit(0, _tail(client, self.id))
                out_of_memory = client.api.inspect_container(self.id)["State"]["OOMKilled"]
                return Exit(status, _tail(client, self.id), "memory" if out_of_memory else None)
            except APIError as error:
                if error.status_code not in (404, 409):
                    raise
                return Exit(137, "the container was removed")

        return await self.engine(wait)

    async def remove(self) -> None:
        def remove(client: DockerClient) -> None:
            with suppress(NotFound):
                try:
                    client.api.remove_container(self.id, force=True, v=True)
                except APIError as error:
                    if error.status_code != 409:  # someone else is removing it
                        raise
                    client.api.wait(self.id, timeout=_TIMEOUT, condition="removed")

        await self.engine(remove)


class DockerDisks:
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

    def place_of(self, disk: str) -> str:
        return f"the Docker volume {self._volume(disk, 'workspace')}"

    def _volume(self, disk: str, part: str) -> str:
        return f"swarm-{self._project}-{disk}-{part}"


class Docker(DockerDisks):
    def __init__(self, project: str, settings: schema.Sandbox, image: Image, storage_driver: str) -> None:
        super().__init__(project)
        self._settings, self._image, self._storage_driver = settings, image, storage_driver

    async def start(self, spec: Spec) -> Container:
        def start(client: DockerClient) -> str:
            container = client.containers.create(
                self._image.tag,
                name=f"swarm-{self._project}-{spec.name}",
                entrypoint=[f"{contract.TOOLS}/bin/swarm-enter"],
                command=list(spec.command),
                environment=contract.isolated_environment(spec) | {"SWARM_PYTHON": self._image.python},
                working_dir=contract.WORKSPACE,
                labels={PROJECT_LABEL: self._project},
                mounts=self._mounts(spec),
                tmpfs={"/tmp": "exec,mode=1777"},
                user=f"{contract.UID}:{contract.UID}",
                network_mode="none",
                cap_drop=["ALL"],
                security_opt=["no-new-privileges"],
                init=True,
                mem_limit=self._settings.memory,
                memswap_limit=self._settings.memory,
                pids_limit=self._settings.processes,
                log_config=LogConfig(type="json-file", config={"max-size": "1m", "max-file": "2"}),
                healthcheck={"test": ["NONE"]},
                use_config_proxy=False,  # the user's proxy settings can hold a password
            )
            try:
                if self._storage_driver == "fuse-overlayfs":
                    container.put_archive("/", _root_without_group_rights())
                container.start()
            except APIError:
                container.remove(force=True)
                raise
            return str(container.id)

        return Container(self._engine, await self._engine(start))

    def _mounts(self, spec: Spec) -> list[Mount]:
        labels = {PROJECT_LABEL: self._project, DISK_LABEL: spec.disk}
        mounts = [Mount(target, self._volume(spec.disk, part), labels=labels) for part, target in _PARTS.items()]
        if spec.seed:
            mounts += [Mount(f"{contract.SEED}/{p}", self._volume(spec.seed, p), read_only=True) for p in _PARTS]
        lent = {contract.DOOR: str(spec.door)} | {path: path for path in self._image.lent}
        return mounts + [Mount(target, source, type="bind", read_only=True) for target, source in lent.items()]


def _root_without_group_rights() -> bytes:
    """While `/` has group rights, the kernel asks FUSE for its ACL on every absolute path that a non-owner uses.

    That nearly doubles the time of a suite of short programs.
    """
    root, content = tarfile.TarInfo("/"), io.BytesIO()
    root.type, root.mode = tarfile.DIRTYPE, 0o705
    with tarfile.open(fileobj=content, mode="w") as archive:
        archive.addfile(root)
    return content.getvalue()


def _tail(client: DockerClient, container: str) -> str:
    return bytes(client.api.logs(container, tail=100))[-contract.OUTPUT_KEPT :].decode(errors="replace")
