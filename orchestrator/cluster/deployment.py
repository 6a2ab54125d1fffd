"""Builds the supervisor's image, and writes the manifests that name both images."""

import hashlib
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Mapping
from importlib import metadata
from pathlib import Path

import yaml
from docker import DockerClient

import orchestrator
import test_harness
from orchestrator.errors import SetupError, SwarmError
from orchestrator.sandbox.image import build, present
from orchestrator.shipped import SHIPPED, shipped
from orchestrator.text import last_lines

OVERLAY = "kustomization.yaml"
_INSTALLERS = r"(?:uv|py-rattler)[<>=]"  # for agents, which are in the sandboxes' image by then
_HEADER = "# Yours to edit. `swarm cluster prepare` sets `images` and `namespace` here, and writes base/ anew.\n"


def supervisor_image(client: DockerClient, base: str, say: Callable[[str], None], extras: Iterable[str] = ()) -> str:
    """Of the very swarm that is running, wherever that was installed from. Returns its id."""
    found = present(client, base, "Name another with --supervisor-base.", say)
    say(f"Building the supervisor's image on {base}")
    with tempfile.TemporaryDirectory() as scratch:
        _lay_out(context := Path(scratch, "context"), ["kubernetes", *extras])
        with open(shutil.make_archive(scratch + "/context", "tar", context), "rb") as archive:
            remedy = "Use a base that has Python 3.11 or later with pip, and git or apt-get."
            return build(client, archive, f"the supervisor's image on {base}", remedy, {"BASE": found["Id"]})


def _lay_out(context: Path, extras: Iterable[str]) -> None:
    lib, ignore = context / "lib", shutil.ignore_patterns("__pycache__")
    for package in (orchestrator, test_harness):
        shutil.copytree(package.__path__[0], lib / package.__name__, ignore=ignore)
    for name in SHIPPED if not (lib / "orchestrator/files").exists() else ():
        (target := lib / "orchestrator/files" / name).parent.mkdir(exist_ok=True)
        if shipped(name).is_dir():
            shutil.copytree(shipped(name), target, ignore=ignore)
        else:
            shutil.copy(shipped(name), target)
    requirement = re.compile(rf"(?!{_INSTALLERS})([^;]*)(; extra == .({'|'.join(extras)}).)?")
    wanted = map(requirement.fullmatch, metadata.requires("swarm") or ())
    (context / "requirements.txt").write_text("".join(f"{match[1]}\n" for match in wanted if match))
    shutil.copy(shipped("containers/supervisor.Dockerfile"), context / "Dockerfile")
    for path in context.rglob("*"):  # whatever the user's umask, another uid has to read these
        path.chmod(0o755 if path.is_dir() else 0o644)


def named(client: DockerClient, image: str, repository: str, part: str) -> str:
    """By its content, so that no node keeps a stale image under the same name."""
    found = client.images.get(image)
    found.tag(repository, tag := f"{part}-{hashlib.sha256(str(found.id).encode()).hexdigest()[:12]}")
    return tag


def push(name: str) -> None:
    """By the docker command, which knows the user's logins."""
    done = subprocess.run(["docker", "push", "--quiet", name], capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise SwarmError(
            f"{name} could not be pushed. See `docker login`, or use --no-push.\n{last_lines(done.stderr, 3)}"
        )


def read_overlay(folder: Path) -> dict[str, object]:
    if not (folder / OVERLAY).exists():
        if folder.exists() and any(folder.iterdir()):
            raise SetupError(f"{folder} holds something else. Name another folder with --to.")
        return {"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", "resources": ["base"]}
    try:
        overlay = yaml.safe_load((folder / OVERLAY).read_bytes())
    except yaml.YAMLError as error:
        raise SetupError(
            f"{folder / OVERLAY} cannot be read. Mend or remove it.\n{last_lines(str(error), 4)}"
        ) from None
    if not isinstance(overlay, dict) or "swarm-supervisor" not in str(overlay.get("images")):
        raise SetupError(f"{folder / OVERLAY} is not swarm's. Name another folder with --to.")
    return overlay


def write_overlay(folder: Path, namespace: str, repository: str, tags: Mapping[str, str]) -> None:
    """What else the user has put into it stays."""
    overlay = read_overlay(folder)
    images = [{"name": f"swarm-{part}", "newName": repository, "newTag": tag} for part, tag in tags.items()]
    shutil.copytree(shipped("containers/kubernetes"), folder / "base", dirs_exist_ok=True)
    text = yaml.safe_dump(overlay | {"namespace": namespace, "images": images}, sort_keys=False, allow_unicode=True)
    (folder / OVERLAY).write_text(_HEADER + text, "utf-8")
