"""Builds the user's own Dockerfile into a base image. It takes the docker CLI, since docker-py has no BuildKit."""

import csv
import io
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from orchestrator.config.sandbox import Dockerfile
from orchestrator.errors import SetupError
from orchestrator.sandbox.image import proxy_arguments
from orchestrator.text import last_lines

_NEEDS_BUILDKIT = re.compile(
    rb"(?im)^#\s*syntax\s*=|^\s*(RUN|COPY|ADD)\s+(--(mount|link|chmod|network)|.*<<)|\$\{?(BUILD|TARGET)(PLATFORM|ARCH|OS)"
)


def build_base(settings: Dockerfile, root: Path, committed: Path, project: str, say: Callable[[str], None]) -> str:
    """Returns its tag. The Dockerfile is the work tree's, and the context is what has been committed."""
    recipe, context, tag = root / settings.path, committed / (settings.context or "."), f"swarm-base:{project}"
    if not recipe.is_file():
        raise SetupError(f"sandbox.dockerfile: there is no {settings.path}. Check the path.")
    if not context.is_dir():
        raise SetupError(
            f"sandbox.dockerfile.context: no folder {settings.context} has been committed. Check the path."
        )
    if not shutil.which("docker"):
        raise SetupError(
            "`sandbox.dockerfile` needs the docker command. Install it, or build the image and name it in `image`."
        )
    options = [f"--file={recipe}", f"--tag={tag}", "--force-rm", *_secrets(settings, root)]
    options += [f"--target={settings.target}"] if settings.target else []
    # A proxy's address may hold a password, so it goes by name and stays off the command line.
    options += [f"--build-arg={argument}" for argument in (*proxy_arguments(), *map("=".join, settings.args.items()))]
    buildkit = {"DOCKER_BUILDKIT": "1"} if settings.secrets or _NEEDS_BUILDKIT.search(recipe.read_bytes()) else {}
    say(f"Building {settings.path}")
    status, output = _run(["docker", "build", *options, str(context)], buildkit | {"BUILDKIT_PROGRESS": "plain"})
    if status:
        for secret in _secret_words(settings, root):
            output = output.replace(secret, "[secret]")
        remedy = "Install Docker's buildx plugin." if "buildx component" in output else "It sees only committed files."
        raise SetupError(f"{settings.path} does not build. {remedy}\n{last_lines(output, 10)}")
    return tag


def _run(command: list[str], variables: dict[str, str]) -> tuple[int, str]:
    """The engine cancels a build when its client is gone. That client may be a plug-in, which the CLI has started."""
    with subprocess.Popen(
        command,
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as build:
        try:
            output, _ = build.communicate()
        except KeyboardInterrupt:
            with suppress(psutil.NoSuchProcess):
                for plugin in psutil.Process(build.pid).children(recursive=True):
                    with suppress(psutil.NoSuchProcess):
                        plugin.kill()
            build.kill()
            raise
    return build.returncode, output


def _secrets(settings: Dockerfile, root: Path) -> Iterator[str]:
    for name, secret in settings.secrets.items():
        file = root / Path(secret.file or "").expanduser()
        if not (os.environ.get(secret.env) if secret.env else file.is_file()):
            missing = f"${secret.env} is not set" if secret.env else f"there is no file {secret.file}"
            raise SetupError(f"sandbox.dockerfile.secrets.{name}: {missing}. The build needs it.")
        csv.writer(line := io.StringIO()).writerow([f"id={name}", f"env={secret.env}" if secret.env else f"src={file}"])
        yield f"--secret={line.getvalue().strip()}"


def _secret_words(settings: Dockerfile, root: Path) -> list[str]:
    """A failing step may print any part of a secret, or the proxy's address with its password."""
    texts = [
        os.environ[secret.env]
        if secret.env
        else (root / Path(secret.file or "").expanduser()).read_text(errors="replace")
        for secret in settings.secrets.values()
    ]
    passwords = re.findall(r":([^:/@]+)@", " ".join(proxy_arguments().values()))
    return [*passwords, *re.findall(r"[^\s=\"']{8,}", " ".join(texts))]
