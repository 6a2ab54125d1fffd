"""The hooks, attributes and settings that `sandbox.setup` gives git. It runs once, and every session needs them."""

from __future__ import annotations

import os
import subprocess

from orchestrator.inside.workspace import git, own_file, quoted, read, remove, write


def before_setup() -> None:
    """Notes what swarm itself has set."""
    for name, file in _configs().items():
        write(own_file(f"swarm-{name}"), read(file).removeprefix(read(_kept(name))))
    write(own_file("swarm-attributes"), read(".git/info/attributes").removeprefix(read(_kept("info/attributes"))))


def keep() -> None:
    """After the set-up. The first session then gets what the later ones will. swarm's own keys keep their values."""
    for name, file in _configs().items():
        own = own_file(f"swarm-{name}")
        taken = {entry.partition("\n")[0] for entry in _entries(own)}
        entries = (entry for entry in _entries(file) if entry.partition("\n")[0] not in taken)
        write(_kept(name), "".join(map(_as_text, entries)))
        write(file, read(_kept(name)) + read(own))
    _copy(".git/hooks", _kept("hooks"))
    known = set(read(own_file("swarm-attributes")).splitlines())
    lines = read(".git/info/attributes").splitlines()
    write(_kept("info/attributes"), "".join(f"{line}\n" for line in lines if line not in known))


def restore() -> None:
    """After a checkout."""
    for name in ("config", "info/attributes"):
        if kept := read(_kept(name)):
            write(f".git/{name}", kept + read(f".git/{name}"))
    _copy(_kept("hooks"), ".git/hooks")


def restore_global() -> None:
    if kept := read(_kept("global")):
        write(_configs()["global"], kept + read(_configs()["global"]))


def _configs() -> dict[str, str]:
    return {"config": ".git/config", "global": os.path.join(os.environ["HOME"], ".gitconfig")}


def _kept(name: str) -> str:
    return own_file(f"setup-git/{name}")


def _entries(file: str) -> list[str]:
    return git("config", "-z", "--list", f"--file={file}", check=False).split("\0")[:-1]


def _as_text(entry: str) -> str:
    key, has_value, value = entry.partition("\n")
    section, _, rest = key.partition(".")
    subsection, is_named, name = rest.rpartition(".")
    header = f"[{section} {quoted(subsection)}]" if is_named else f"[{section}]"
    return f"{header}\n    {name} = {quoted(value)}\n" if has_value else f"{header}\n    {name}\n"


def _copy(source: str, target: str) -> None:
    remove(target)
    if os.path.lexists(source):
        os.makedirs(os.path.dirname(target), exist_ok=True)
        subprocess.run(["cp", "-a", source, target], check=True)
