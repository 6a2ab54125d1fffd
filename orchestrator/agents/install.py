"""Downloads an agent CLI from its maker's package, once for all of the user's projects."""

import platform
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from orchestrator.agents.cli import AgentContext, Package
from orchestrator.agents.python_install import install_with_python
from orchestrator.errors import SwarmError
from orchestrator.plugins import AGENTS
from orchestrator.shipped import cache_folder
from orchestrator.text import last_lines

_LINUX = ("manylinux_2_28", "manylinux_2_17", "manylinux2014", "musllinux_1_1")


def folder_of(package: Package, machine: str | None = None) -> Path:
    return cache_folder() / "cli" / _machine(machine) / package.installed_name


def _machine(name: str | None) -> str:
    name = name or platform.machine()
    return {"arm64": "aarch64", "amd64": "x86_64"}.get(name, name)


def installed(package: Package, say: Callable[[str], None], machine: str | None = None) -> Path:
    """The folder that holds the CLI for Linux on this CPU, or that one."""
    folder = folder_of(package, machine)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if folder.is_dir():
            return folder
        say(f"Downloading {package.name} {package.version} from PyPI, once")
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            (install_with_python if package.python else _unpack)(package, _machine(machine), Path(scratch))
            (Path(scratch) / package.folder).rename(folder)
    return folder


def _unpack(package: Package, machine: str, target: Path) -> None:
    """For a native program. None of the package's Python is run or kept."""
    options = ["--quiet", "--no-deps", "--no-compile", "--only-binary=:all:", "--target", str(target)]
    options += [f"--platform={tag}_{machine}" for tag in _LINUX]
    command = [sys.executable, "-m", "pip", "install", *options, f"{package.name}=={package.version}"]
    done = subprocess.run(command, capture_output=True, text=True, umask=0o022)
    if done.returncode:
        raise SwarmError(
            f"{package.name} could not be downloaded. Check that `{sys.executable} -m pip` can reach PyPI.\n"
            + last_lines(done.stderr, 3)
        )


if __name__ == "__main__":
    for name in sys.argv[1:] or ("claude", "codex"):
        print(installed(AGENTS.create(name, AgentContext()).package, print))
