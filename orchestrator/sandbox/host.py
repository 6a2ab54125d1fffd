"""The host's own programs, lent read-only to sandboxes that have no image."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

PATH = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin"

_SYSTEM = ("/usr", "/bin", "/lib", "/lib32", "/lib64")  # not /sbin, where Docker mounts its init
_SETTINGS = (
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/ssl/certs",
    "/etc/pki/tls/certs",
    "/etc/pki/ca-trust",
    "/etc/fonts",
)


@cache
def host_python() -> str:
    """The system's Python if it is new enough, since it is lent anyway. Otherwise the one that runs swarm."""
    system = "/usr/bin/python3"
    is_new_enough = [system, "-I", "-S", "-c", "import sys; sys.exit(sys.version_info < (3, 10))"]
    if sys.platform == "linux" and os.path.exists(system) and subprocess.run(is_new_enough).returncode == 0:
        return system
    return os.path.realpath(sys.executable)


def lent_paths() -> list[str]:
    paths = [path for path in _SYSTEM if os.path.isdir(path) and not os.path.islink(path)]
    paths += filter(os.path.exists, _SETTINGS)
    if not any(Path(host_python()).is_relative_to(path) for path in paths):
        paths.append(os.path.realpath(sys.base_prefix))
    return paths


def system_links() -> dict[str, str]:
    """Such as /bin → usr/bin."""
    return {path: os.readlink(path) for path in _SYSTEM if os.path.islink(path)}
