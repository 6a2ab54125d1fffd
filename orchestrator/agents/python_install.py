"""Installs an agent that is a Python program, with an interpreter of its own, into a folder that works anywhere.

The interpreter is conda-forge's, which needs only glibc and finds its libraries wherever it is put.
"""

import asyncio
import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from orchestrator.agents.cli import Package
from orchestrator.errors import SwarmError
from orchestrator.shipped import cache_folder
from orchestrator.text import last_lines, one_line

_WITHOUT_A_WHEEL = ("func-timeout",)  # pure Python, which OpenHands needs. Nothing else is built on the host

# -I keeps the project's own modules and Python settings away from the agent.
_LAUNCHER = """\
#!/bin/sh
here=$(dirname "$0")
exec "$here/python/bin/python" -I -X utf8 {options} "$@"
"""
_VERSION = """\
#!/bin/sh
exec "$(dirname "$0")/run" -c 'from importlib.metadata import version; print("{name}", version("{name}"))'
"""


def install_with_python(package: Package, machine: str, target: Path) -> None:
    """Fills `package.folder` in `target`. Its `run` is the interpreter, and `package.program` prints the version."""
    folder = target / package.folder
    prefix = folder / "python"
    with ThreadPoolExecutor(1) as thread:  # the caller may have an event loop of its own
        thread.submit(asyncio.run, _install_python(package, machine, prefix)).result()
    libraries = prefix / "lib" / f"python{package.python}"
    _install_packages(package, machine, libraries / "site-packages")
    if runs_here := sys.platform == "linux" and platform.machine() == machine:
        compile_all = ["-I", "-S", "-m", "compileall", "-qq", "-j0", "--invalidation-mode=unchecked-hash"]
        subprocess.run(
            [prefix / "bin" / "python", *compile_all, libraries], capture_output=True
        )  # a few files never do
    options = "" if runs_here else '-X pycache_prefix="$HOME/.cache/swarm-bytecode"'
    (folder / "run").write_text(_LAUNCHER.format(options=options))
    (folder / package.program).write_text(_VERSION.format(name=package.name))
    for path in (folder, *folder.rglob("*")):  # whatever the user's umask, another uid has to read these
        if not path.is_symlink():
            path.chmod(0o755 if path.parent == folder or path.stat().st_mode & 0o100 else 0o644)


async def _install_python(package: Package, machine: str, prefix: Path) -> None:
    import rattler  # slow to import, and most runs do without it

    subdir = rattler.Subdir("linux-aarch64" if machine == "aarch64" else "linux-64")
    system = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in (("__glibc", "2.28"), ("__unix", "0"))
    ]
    cache = cache_folder() / "conda"
    try:
        records = await rattler.solve(
            ["conda-forge"],
            [f"python {package.python}.* *_cpython"],
            gateway=rattler.Gateway(cache / "index"),
            platforms=[subdir, "noarch"],
            virtual_packages=system,
        )
        await rattler.install(
            records, prefix, cache / "packages", platform=subdir, execute_link_scripts=False, show_progress=False
        )
    except Exception as error:  # its errors share no base class
        raise SwarmError(
            f"Python {package.python} for {package.name} could not be downloaded: {one_line(str(error), 400)}\n"
            "Check that this machine can reach conda.anaconda.org."
        ) from None


def _install_packages(package: Package, machine: str, target: Path) -> None:
    """With uv, since pip chooses dependencies for the machine that it runs on."""
    options = ["--quiet", "--no-config", "--system-certs", "--python", sys.executable, "--target", str(target)]
    options += [f"--python-version={package.python}", f"--python-platform={machine}-manylinux_2_28"]
    options += ["--only-binary=:all:", *(f"--no-binary={name}" for name in _WITHOUT_A_WHEEL)]
    command = [sys.executable, "-m", "uv", "pip", "install", *options, f"{package.name}=={package.version}"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=target)
    if done.returncode:
        raise SwarmError(
            f"{package.name} could not be downloaded. Check that this machine can reach PyPI, or name a mirror in "
            f"$UV_DEFAULT_INDEX.\n{last_lines(done.stderr, 6)}"
        )
