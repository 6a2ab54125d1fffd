"""Downloads an agent CLI from its maker's package, once for all of the user's projects."""

import platform
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from orchestrator.agents.claude import Claude
from orchestrator.agents.cli import Package
from orchestrator.agents.codex import Codex
from orchestrator.errors import SwarmError
from orchestrator.shipped import cache_folder
from orchestrator.text import last_lines

_LINUX = ("manylinux_2_28", "manylinux_2_17", "manylinux2014", "musllinux_1_1")


def folder_of(package: Package, machine: str | None = None) -> Path:
    return cache_folder() / "cli" / _machine(machine) / package.installed_name


def _machine(name: str | None) -> str:
    name = name or platform.machine()
    return {"arm64": "aarch64", "amd64": "x86_64"}.get(name, name)


def installed(package: Package, say: Callable[[str], None], machine: str | None = None) -> Path:
    """The folder that holds the CLI for Linux on this CPU, or that one. None of the package's Python is run or kept."""
    folder = folder_of(package, machine)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if folder.is_dir():
            return folder
        say(f"Downloading {package.name} {package.version} from PyPI, once")
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            options = ["--quiet", "--no-deps", "--no-compile", "--only-binary=:all:", "--target", scratch]
            options += [f"--platform={tag}_{_machine(machine)}" for tag in _LINUX]
            command = [sys.executable, "-m", "pip", "install", *options, f"{package.name}=={package.version}"]
            done = subprocess.run(command, capture_output=True, text=True, umask=0o022)
            if done.returncode:
                raise SwarmError(
                    f"{package.name} could not be downloaded. Check that `{sys.executable} -m pip` can reach PyPI.\n"
                    + last_lines(done.stderr, 3)
                )
            (Path(scratch) / package.folder).rename(folder)
    return folder


if __name__ == "__main__":
    for cli in (Claude, Codex):
        print(installed(cli.package, print))
