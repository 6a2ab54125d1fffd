"""Assembles the folder that every sandbox gets: the loop, `task`, `harness` and what they import."""

import hashlib
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import yaml
from filelock import FileLock

import orchestrator
import test_harness
from orchestrator.sandbox.contract import HOME, UID
from orchestrator.sandbox.host import host_python
from orchestrator.shipped import cache_folder, shipped

PROGRAMS = {
    "task": "orchestrator.inside.task",
    "harness": "orchestrator.inside.harness",
    "swarm-enter": "orchestrator.inside.enter",
    "swarm-step": "orchestrator.inside.steps",
    "swarm-check": "orchestrator.inside.check",
    "swarm-probe": "orchestrator.inside.probe",
    "swarm-relay": "orchestrator.inside.relay",
    "swarm-warden": "orchestrator.inside.pod_init",  # an older image must start too, to report its version
    "swarm-terminal": "orchestrator.inside.terminal",
    "swarm-acp": "orchestrator.inside.acp_client",
    "swarm-replay": "orchestrator.inside.replay",
}

# -I and -S keep the project's own Python settings and packages away from these programs, and start faster.
# So does importing with the collector off, and leaving without taking every module apart.
_LAUNCHER = """\
#!/bin/sh
exec "$SWARM_PYTHON" -I -S -X utf8 -c 'import gc, os, sys
sys.path.insert(0, sys.argv.pop(1))
gc.disable()
from {module} import main
gc.freeze()
gc.enable()
status = main()
sys.stdout.flush()
os._exit(status)' "$SWARM_TOOLS/lib" "$@"
"""


def toolkit() -> Path:
    """Named for its contents, so it is built once for each version of swarm."""
    files = dict(_files()) | {"version": tools_version().encode()}
    digest = hashlib.sha256(repr((host_python(), sorted(files.items()))).encode()).hexdigest()[:16]
    folder = cache_folder() / "tools" / digest
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.parent / "lock"), tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        if not folder.is_dir():
            _write(files, Path(scratch) / "tools")
            (Path(scratch) / "tools").rename(folder)
    return folder


def tools_version() -> str:
    """The same on every machine that has this swarm, whichever PyYAML it has."""
    own = sorted((name, content) for name, content in _files() if not name.startswith("lib/yaml/"))
    return hashlib.sha256(repr(own).encode()).hexdigest()[:16]


def _files() -> Iterator[tuple[str, bytes]]:
    for name, module in PROGRAMS.items():
        yield f"bin/{name}", _LAUNCHER.format(module=module).encode()
    yield "bin/agent-loop.sh", shipped("containers/agent-loop.sh").read_bytes()
    for driver in shipped("containers/drivers").glob("*.py"):
        yield f"lib/swarm_drivers/{driver.name}", driver.read_bytes()
    yield "last-resort/python3", b'#!/bin/sh\nexec "$SWARM_PYTHON" "$@"\n'
    yield "etc/passwd", f"root:x:0:0::/root:/bin/sh\nagent:x:{UID}:{UID}::{HOME}:/bin/sh\n".encode()
    yield "etc/group", f"root:x:0:\nagent:x:{UID}:\n".encode()
    yield "etc/hosts", b"127.0.0.1 localhost sandbox\n::1 localhost\n"
    yield "lib/orchestrator/__init__.py", b""
    for package, part in ((orchestrator, "inside"), (test_harness, ""), (yaml, "")):
        top = Path(package.__path__[0])
        for source in (*(top / part).rglob("*.py"), *top.glob("presets/hooks/*")):
            yield f"lib/{source.relative_to(top.parent)}", source.read_bytes()


def _write(files: dict[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    compile_all = [host_python(), "-I", "-m", "compileall", "-q", "--invalidation-mode=unchecked-hash"]
    subprocess.run([*compile_all, folder / "lib"], check=True)
    for path in (folder, *folder.rglob("*")):  # whatever the user's umask, another uid has to read these
        path.chmod(0o755 if path.is_dir() or path.parent.name in ("bin", "last-resort") else 0o644)
