"""Downloads an agent CLI from its maker's package, once for all of the user's projects."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from orchestrator.agents.claude import Claude
from orchestrator.agents.cli import MACHINE, Package
from orchestrator.agents.codex import Codex
from orchestrator.errors import SwarmError
from orchestrator.shipped import cache_folder
from orchestrator.text import last_lines

_LINUX = "manylinux_2_17"  # for an engine's VM


def folder_of(package: Package) -> Path:
    return cache_folder() / "cli" / package.installed_name


def installed(package: Package, say: Callable[[str], None]) -> Path:
    """The folder that holds the CLI for this machine. None of the package's Python is run or kept."""
    folder = folder_of(package)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if folder.is_dir():
            return folder
        say(f"Downloading {package.name} {package.version} from PyPI, once")
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            options = ["--quiet", "--no-deps", "--no-compile", "--only-binary=:all:", "--target", scratch]
            options += [f"--platform={_LINUX}_{MACHINE}"] if sys.platform != "linux" else []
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
