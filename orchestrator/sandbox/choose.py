"""Picks the back end that the settings and this machine allow, and gets it ready."""

import asyncio
from collections.abc import Collection, Iterable
from contextlib import closing
from typing import TYPE_CHECKING, get_args

from docker.errors import DockerException

from orchestrator.cluster_env import is_in_cluster
from orchestrator.config.sandbox import SandboxKind, SandboxSettings
from orchestrator.errors import SetupError
from orchestrator.plugins import BACKENDS
from orchestrator.project import Project
from orchestrator.sandbox import bubblewrap, docker, engine
from orchestrator.sandbox.backend import BackendContext, WithDefaults
from orchestrator.sandbox.contract import ManagedBackend, SandboxError
from orchestrator.sandbox.image import Clis, ensure_image, present
from orchestrator.sandbox.local import LocalDisks
from orchestrator.sandbox.plain import Plain
from orchestrator.sandbox.toolkit import toolkit
from orchestrator.terminal import Say
from orchestrator.text import one_line

if TYPE_CHECKING:
    from orchestrator.sandbox.kubernetes.pods import Pods

# The built-in image borrows this machine's programs, which a VM or a cluster cannot see.
PLAIN_BASE = "python:3.12-slim"


def choose_kind(settings: SandboxSettings, say: Say, is_harmless: bool = False) -> str:
    """`auto` ends at `none` only for agents that are known to be harmless, as the example's are."""
    if settings.kind == "kubernetes":
        if not is_in_cluster():
            raise SetupError("this command cannot use `sandbox.kind: kubernetes` from outside the cluster.")
        return "kubernetes"
    if settings.image and settings.kind in ("bubblewrap", "none"):
        say(f"`sandbox.image` is not used with `kind: {settings.kind}`: agents get this machine's programs")
    needs_images = "dockerfile" if settings.dockerfile else "services" if settings.sidecars else None
    if needs_images and (
        why := engine.problem() if settings.kind in ("auto", "docker") else f"`kind` is {settings.kind}"
    ):
        raise SetupError(f"`sandbox.{needs_images}` needs Docker, but {why}.")
    if settings.kind not in get_args(SandboxKind):
        return settings.kind
    if settings.kind == "none":
        if settings.services:
            raise SetupError("with `kind: none`, all agents' services would share this machine's ports. Use a sandbox.")
        return "none"
    problems: list[str] = []
    for kind, problem in (("docker", engine.problem), ("bubblewrap", bubblewrap.problem)):
        if settings.kind not in (kind, "auto"):
            continue
        if (why := problem()) is None:
            if problems:
                say(f"{problems[0]} Using bubblewrap, with this machine's programs.")
            return kind
        problems.append(f"{kind.capitalize()} cannot be used: {why}.")
    if is_harmless and settings.kind == "auto":
        say("\n".join([*problems, "Running the scripted agents as plain processes, with no sandbox."]))
        return "none"
    raise SetupError("\n".join([*problems, "`sandbox.kind: none` runs agents unconfined, with all of your access."]))


def open_backend(kind: str, project: Project, settings: SandboxSettings, clis: Clis, say: Say) -> ManagedBackend:
    tools = toolkit()
    if kind not in get_args(SandboxKind):
        limits = (settings.image, settings.memory, settings.processes)
        context = BackendContext(project.id, project.state / "backend", tools, clis(None), *limits, settings.options)
        return WithDefaults(kind, BACKENDS.create(kind, context))
    if kind == "none":
        return Plain(project, tools, clis(None))
    if kind == "bubblewrap":
        return bubblewrap.Bubblewrap(project, settings, tools, clis(None))
    try:
        with closing(engine.connect()) as client:
            facts = engine.Facts.of(client.info(), client.api.base_url)
            for limit in facts.ignored_limits:
                say(f"Note: this engine ignores `sandbox.{limit}`. A rootless one needs cgroups version 2 and systemd.")
            for name, service in settings.sidecars.items():
                present(client, service.image or "", f"Check `sandbox.services.{name}.image`.", say)
            base = settings.image or (PLAIN_BASE if facts.is_elsewhere else None)
            return docker.Docker(project.id, settings, ensure_image(client, base, tools, clis, say), facts)
    except (DockerException, OSError) as error:
        raise SandboxError(f"the image could not be built: {one_line(str(error), 400)}. Check `docker info`.") from None


def open_cluster(project: Project, settings: SandboxSettings, clis: Collection[str], say: Say) -> ManagedBackend:
    """Its image is built beforehand. `clis` are the folders that it must have."""
    from orchestrator.sandbox.kubernetes.backend import Kubernetes  # it needs the `kubernetes` extra

    return Kubernetes(project.id, settings, clis, say)


async def sweep(project: Project, keep: Collection[str] = (), further: Iterable[ManagedBackend] = ()) -> None:
    """Remove the project's sandboxes and disks from every back end, apart from the disks in `keep`."""
    places: list[LocalDisks | docker.DockerDisks | Pods | ManagedBackend] = [LocalDisks(project), *further]
    places += [] if engine.problem() else [docker.DockerDisks(project.id)]
    if is_in_cluster():
        from orchestrator.sandbox.kubernetes import pods

        places.append(pods.Pods(project.id))
    for place in places:
        async with place.opened():
            await place.remove_sandboxes()
            await asyncio.gather(*map(place.remove_disk, await place.disks() - set(keep)))
