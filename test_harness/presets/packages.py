"""Finds a JavaScript project's suites from its package.json, and from those of its workspaces."""

from __future__ import annotations

import json
import os
import re
import shlex
from contextlib import suppress
from glob import iglob
from pathlib import Path
from typing import Any

Entry = dict[str, object]

#: The runner in a script, which may follow variables and a coverage tool. The rest is its own options.
_CALL = re.compile(
    r"(?:cross-env )?(?P<env>(?:\w+=(?:\"[^\"$`]*\"|'[^']*'|[^\s\"'$`]*) +)*)"
    r"(?:(?:c8|nyc)(?: +(?!node\b|tsx\b|jest\b|_?mocha\b|vitest\b)\S+)* +)?(?:npx )?"
    r"(?P<command>(?:(?P<jest>jest|node (?:-\S+ +)*\S*/jest(?:\.js)?|react-scripts test)|(?P<vitest>vitest)"
    r"|(?P<mocha>_?mocha|ts-mocha)|(?P<bun>bun test)|(?P<node>(?:node|tsx)(?: +\S+)*? +--test))(?: [^;&|<>`#]*)?)"
)
_SCRIPT = re.compile(r"(?:npm|pnpm|yarn|bun)(?: run(?:-script)?)?(?: -s| --silent)? ([\w:.-]+)|node --run ([\w:.-]+)")
_CHECK = re.compile(r"lint|\b(?:standard|xo|prettier|biome|tsd|type-?check|format)\b|--noEmit")
_VARIABLE = re.compile(r"""(\w+)=(?:"([^"]*)"|'([^']*)'|(\S*))""")
#: Options that would never end, or would stop at the first failure.
_UNWANTED = re.compile(r" +(?:--watch(?:All)?(?:=\w+)?|--bail(?:[= ]\d+)?|--ui)(?= |$)")
_DEFAULTS = {"node": "node --test", "jest": "jest", "vitest": "vitest run", "mocha": "mocha", "bun": "bun test"}
_LOCKS = {"bun": ("bun.lock", "bun.lockb"), "pnpm": ("pnpm-lock.yaml", "pnpm-workspace.yaml"), "yarn": ("yarn.lock",)}


def manifest_of(folder: Path) -> dict[str, Any]:
    """Empty if there is none that can be read."""
    with suppress(OSError, ValueError, RecursionError):
        if (folder / "package.json").is_file():
            found = json.loads((folder / "package.json").read_bytes())
            return found if isinstance(found, dict) else {}
    return {}


def manager_of(root: Path) -> str:
    """npm, pnpm, yarn or bun."""
    if (declared := str(manifest_of(root).get("packageManager")).partition("@")[0]) in ("npm", *_LOCKS):
        return declared
    return next((name for name, locks in _LOCKS.items() if any((root / lock).is_file() for lock in locks)), "npm")


def scripts_of(folder: Path) -> dict[str, str]:
    scripts = manifest_of(folder).get("scripts")
    listed = scripts.items() if isinstance(scripts, dict) else ()
    return {name: text for name, text in listed if isinstance(text, str) and "no test specified" not in text}


def suites_in(root: Path) -> list[Entry]:
    """The root's runner is taken to cover the workspaces. Without one, each workspace that has tests is a suite."""
    manager, workspaces = manager_of(root), workspaces_of(root)
    found = {"unit": _suites_of(root, ".")}
    if not found["unit"]:
        found = {folder: _suites_of(root, folder) for folder in workspaces}
        if not any(found.values()):
            return [{"name": "unit", "preset": "bun"}] if manager == "bun" and "test" not in scripts_of(root) else []
        for folder in workspaces:
            if not found[folder] and "test" in scripts_of(root / folder):
                found[folder] = [{"run": f"cd {shlex.quote(folder)} && {manager} run test"}]
    suites: dict[str, Entry] = {}
    for label, entries in found.items():
        for entry in entries:
            stem = re.sub(r"[^\w.-]+", "-", label).strip(".-") or "unit"
            names = (stem, *([] if "preset" in entry else [f"{stem}-checks"]), *(f"{stem}-{n}" for n in range(2, 9999)))
            name = next(name for name in names if name not in (*suites, "show", "split"))
            suites[name] = {"name": name, **entry}
    return sorted(suites.values(), key=lambda entry: "preset" not in entry)


def _suites_of(root: Path, folder: str) -> list[Entry]:
    """One for each runner that the `test` script calls. Its other commands are their build, or a suite of checks."""
    scripts = scripts_of(root / folder)
    entries: list[Entry] = []
    build: list[str] = []
    checks: list[str] = []
    for step in (*_steps(scripts, "pretest"), *_steps(scripts, "test")):
        if call := _CALL.fullmatch(step):
            entries.append(_entry(call, _is_plug_and_play(root)) | ({} if folder == "." else {"dir": folder}))
        elif re.match(r"(?:cd|export|source|\.) ", step):  # the runner depends on what this does to the shell
            return []
        else:
            (checks if entries or _CHECK.search(step) else build).append(step)
    if entries and build:
        entries[0]["build"] = _as_a_script(folder, build)
    return [*entries, {"run": _as_a_script(folder, checks)}] if entries and checks else entries


def _as_a_script(folder: str, steps: list[str]) -> str:
    start = [] if all(map(_SCRIPT.fullmatch, steps)) else ['PATH="$PWD/node_modules/.bin:$PATH"']
    if folder != ".":
        start = [*start, f"cd {shlex.quote(folder)}", *start]
    return " && ".join([*start, *steps])


def _steps(scripts: dict[str, str], name: str, depth: int = 0) -> list[str]:
    """A script's commands. A script that it calls is written out if there is a runner in it."""
    steps = []
    for step in filter(None, map(str.strip, scripts.get(name, "").split("&&"))):
        called = _SCRIPT.fullmatch(step) if step != "bun test" and depth < 4 else None
        inner = _steps(scripts, called[1] or called[2], depth + 1) if called else []
        steps += inner if any(map(_CALL.fullmatch, inner)) else [step]
    return steps


def _entry(call: re.Match[str], needs_yarn: bool) -> Entry:
    preset = next(name for name in _DEFAULTS if call[name])
    command = _UNWANTED.sub("", call["command"]).strip().removeprefix("_")
    if preset == "vitest":
        command = re.sub(r"^vitest(?: (?:run|watch|dev|--run)\b)?", "vitest run", command)
    command = f"yarn {command}" if needs_yarn else command
    env = {name: "".join(spellings) for name, *spellings in _VARIABLE.findall(call["env"])}
    env |= {"CI": "true"} if "react-scripts" in command else {}
    run = {} if command == _DEFAULTS[preset] else {"run": command}
    return {"preset": preset, **run, **({"env": env} if env else {})}


def _is_plug_and_play(root: Path) -> bool:
    """Yarn 2 and later make no node_modules unless they are told to."""
    settings = root / ".yarnrc.yml"
    return settings.is_file() and not re.search(rb"nodeLinker:\s*\W?(?:node-modules|pnpm)", settings.read_bytes())


def workspaces_of(root: Path) -> list[str]:
    globs = manifest_of(root).get("workspaces")
    if (root / "pnpm-workspace.yaml").is_file():
        from test_harness.yaml_text import YamlError, read_yaml

        with suppress(YamlError):
            globs = read_yaml((root / "pnpm-workspace.yaml").read_bytes()).value
    globs = globs.get("packages") if isinstance(globs, dict) else globs
    found: dict[bool, set[str]] = {True: set(), False: set()}
    for glob in map(str, globs if isinstance(globs, list) else ()):
        paths = iglob(f"{glob.removeprefix('!')}/package.json", root_dir=root, recursive=True)
        found[glob.startswith("!")].update(os.path.dirname(os.path.normpath(path)) for path in paths)
    outside = re.compile(r"(?:^|/)node_modules(?:/|$)|^(?:\.\.|/|$)")
    return sorted(folder for folder in found[False] - found[True] if not outside.search(folder))
