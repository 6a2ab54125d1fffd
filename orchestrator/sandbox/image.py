"""Builds the sandbox image from a base, the agent CLI and swarm's tools, and prunes those that are no longer used."""

import hashlib
import io
import os
import tarfile
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from docker import DockerClient
from docker.errors import APIError, BuildError, ImageNotFound
from filelock import FileLock

from orchestrator.errors import SetupError
from orchestrator.sandbox import host
from orchestrator.sandbox.contract import PYTHON, UID
from orchestrator.shipped import cache_folder, shipped
from orchestrator.text import last_lines, one_line

REPOSITORY = "swarm-sandbox"
KEPT_SECONDS = 14 * 86400

Clis = Callable[[str | None], Sequence[Path]]  # the agent CLIs' folders, for a CPU or for this machine's


@dataclass(frozen=True)
class Image:
    tag: str
    python: str
    lent: tuple[str, ...]  # host paths to mount, read-only


def ensure_image(
    client: DockerClient, base: str | None, tools: Path, clis_for: Clis, say: Callable[[str], None]
) -> Image:
    """The tag is a digest of everything that goes in, so the engine keeps the cache."""
    recipe = {name: shipped(f"containers/{name}").read_bytes() for name in ("Dockerfile", "prepare-base.sh")}
    remedy = "Check `sandbox.image`, or remove it to use this machine's own programs."
    found = present(client, base, remedy, say) if base else {}
    clis = clis_for(found.get("Architecture"))
    inputs = (found.get("Id") or host.system_links(), recipe, tools.name, sorted(cli.name for cli in clis))
    tag = f"{REPOSITORY}:{hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]}"
    with FileLock(cache_folder() / "tools" / f"{tag.partition(':')[2]}.lock"):
        _last_use(tag).touch()
        if not client.api.images(tag, quiet=True):
            say(f"Building the sandbox image on {base}" if base else "Building the built-in sandbox image")
            with tempfile.TemporaryFile() as context:
                _pack(context, recipe, tools, clis)
                what = f"the sandbox image on {base}" if base else "the built-in sandbox image"
                remedy = "Use a base that has sh, git and Python 3.10 or later."
                arguments = {"BASE": found.get("Id", "scratch"), "UID": str(UID)}
                build(client, context, what, remedy, arguments, tag=tag, target="layered" if base else "built-in")
            prune_images(client)
    return Image(tag, PYTHON, ()) if base else Image(tag, host.host_python(), tuple(host.lent_paths()))


def prune_images(client: DockerClient) -> None:
    """Removes the sandbox images that nobody has asked for lately. The engine keeps any that a container uses."""
    for image in client.api.images(REPOSITORY):
        for tag in (tag for tag in image["RepoTags"] or () if tag.startswith(f"{REPOSITORY}:")):
            used = _last_use(tag).stat().st_mtime if _last_use(tag).exists() else image["Created"]
            if time.time() - used > KEPT_SECONDS:
                with suppress(APIError):
                    client.api.remove_image(tag)
                    _last_use(tag).unlink(missing_ok=True)


def _last_use(tag: str) -> Path:
    return cache_folder() / "tools" / f"{tag.partition(':')[2]}.used"


def present(client: DockerClient, name: str, remedy: str, say: Callable[[str], None]) -> dict[str, Any]:
    """The engine's facts about an image, which is pulled if need be."""
    try:
        try:
            return client.images.get(name).attrs
        except ImageNotFound:
            say(f"Pulling {name}")
            return client.images.pull(name).attrs
    except APIError as error:
        cause = one_line(str(error.explanation))
        raise SetupError(f"the image {one_line(name)} is not here and cannot be pulled: {cause}\n{remedy}") from None


def proxy_arguments() -> dict[str, str]:
    """Docker keeps these out of an image and its history."""
    return {
        name: value for name, value in os.environ.items() if name.lower() in ("http_proxy", "https_proxy", "no_proxy")
    }


def _pack(context: IO[bytes], recipe: dict[str, bytes], tools: Path, clis: Sequence[Path]) -> None:
    with tarfile.open(fileobj=context, mode="w") as archive:

        def add(
            name: str, content: bytes = b"", kind: bytes = tarfile.REGTYPE, mode: int = 0o755, to: str = ""
        ) -> None:
            entry = tarfile.TarInfo(name)
            entry.type, entry.mode, entry.size, entry.linkname = kind, mode, len(content), to
            archive.addfile(entry, io.BytesIO(content))

        for name, content in recipe.items():
            add(name, content)
        archive.add(tools, "tools")
        add("cli", kind=tarfile.DIRTYPE)
        for cli in clis:
            archive.add(cli, f"cli/{cli.name}")
        for folder in ("skeleton", "disk", "disk/workspace", "disk/home", "disk/home/agent"):
            add(folder, kind=tarfile.DIRTYPE)
        archive.add(tools / "etc", "skeleton/etc")
        for link, target in host.system_links().items():
            add(f"skeleton{link}", kind=tarfile.SYMTYPE, to=target)
    context.seek(0)


def build(
    client: DockerClient, context: IO[bytes], what: str, remedy: str, arguments: dict[str, str], **options: Any
) -> str:
    """Returns the image's id."""
    try:
        image, _ = client.images.build(
            fileobj=context,
            custom_context=True,
            buildargs=proxy_arguments() | arguments,
            rm=True,
            forcerm=True,
            **options,
        )
    except BuildError as error:
        log = "".join(str(part.get("stream", "")) for part in error.build_log if isinstance(part, dict))
        raise SetupError(f"{what} could not be built: {one_line(error.msg)}\n{last_lines(log, 6)}\n{remedy}") from None
    return str(image.id)
