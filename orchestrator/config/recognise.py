"""Recognises the usual kinds of project, for `swarm init`."""

import re
import shlex
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from orchestrator.config.toolchains import Kind as Kind
from orchestrator.config.toolchains import dotnet_kind, node_kind, server_kind
from test_harness.presets import recognise as recognise_suites
from test_harness.yaml_text import YamlError, read_yaml

_PYPI = ("pypi.org", "files.pythonhosted.org")
_COMPOSE_FILES = ("compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml")
# Over TCP, since these images first run a server that only sets up and listens on a socket.
_READY = {
    **dict.fromkeys(("postgres", "postgresql", "postgis", "pgvector", "timescaledb"), "pg_isready -h 127.0.0.1"),
    "mysql": "mysqladmin ping -h 127.0.0.1",
    "mariadb": "mariadb-admin ping -h 127.0.0.1",
    "redis": "redis-cli ping",
    "valkey": "valkey-cli ping",
}
_REQUIREMENTS = ("requirements.txt", "requirements-dev.txt", "requirements-test.txt", "test-requirements.txt")
_FOR_TESTS = ("test", "tests", "testing", "dev")
_TEST_FOLDERS = ("tests", "test", "spec", "src/test", "__tests__")
_MODULE_FILES = ("package.json", "pom.xml", "build.gradle", "build.gradle.kts")


def kind_of(root: Path) -> Kind | None:
    def has(*names: str) -> bool:
        return any((root / name).exists() for name in names)

    if has("Cargo.toml"):
        return Kind("Rust", "rust:1", "cargo fetch", ("crates.io", "*.crates.io"))
    if has("go.mod"):
        return Kind(
            "Go", "golang:1", "go mod download", ("proxy.golang.org", "sum.golang.org", "storage.googleapis.com")
        )
    if has("pyproject.toml", "setup.py", "requirements.txt", "pytest.ini"):
        wanted = [f"-r {name}" for name in _REQUIREMENTS if has(name)]
        wanted += [_editable(root)] if has("pyproject.toml", "setup.py") else []
        return Kind("Python", "python:3.12", " ".join(["pip install --user --quiet pytest", *wanted]), _PYPI)
    if not has("CMakeLists.txt") and (kind := server_kind(root) or dotnet_kind(root)):
        return kind
    if has("package.json"):
        return node_kind(root)
    if has("CMakeLists.txt"):
        return Kind("CMake")
    if has("Makefile"):
        has_target = b"\ntest:" in b"\n" + (root / "Makefile").read_bytes()
        return Kind("Make", fallback_tests="make test" if has_target else None)
    return None


def suites_of(root: Path, kind: Kind | None) -> list[dict[str, object]]:
    if not (kind and kind.fallback_tests):
        return recognise_suites(root)
    fallback: dict[str, object] = {"name": "unit", "run": kind.fallback_tests}
    return [fallback | {"report": kind.report}] if kind.report else recognise_suites(root) or [fallback]


def test_folders(root: Path) -> list[str]:
    """At the top, and in each workspace or module."""
    found = [f"{name}/**" for name in _TEST_FOLDERS if (root / name).is_dir()]
    for above in ("*", "*/*"):
        for name in _TEST_FOLDERS:
            modules = (path.parents[name.count("/")] for path in root.glob(f"{above}/{name}"))
            if any(_is_module(folder.relative_to(root), root) for folder in modules):
                found.append(f"{above}/{name}/**")
    return found + [f"{path.parent.relative_to(root)}/**" for path in root.glob("*Tests/*Tests.??proj")]


def _is_module(folder: Path, root: Path) -> bool:
    is_own = not any(part == "node_modules" or part.startswith(".") for part in folder.parts)
    return is_own and any((root / folder / name).is_file() for name in _MODULE_FILES)


def _editable(root: Path) -> str:
    """The project, with the extra or the group of dependencies that its tests need."""
    with suppress(OSError, ValueError, AttributeError, RecursionError):
        project = tomllib.loads((root / "pyproject.toml").read_text("utf-8-sig"))
        for name in _FOR_TESTS:
            if name in project.get("project", {}).get("optional-dependencies", ()):
                return f"-e '.[{name}]'"
            if group := project.get("dependency-groups", {}).get(name):
                return shlex.join(["-e", ".", *(entry for entry in group if isinstance(entry, str))])
    return "-e ."


def services_of(root: Path) -> dict[str, dict[str, object]]:
    """The databases in the project's Compose file."""
    found: dict[str, dict[str, object]] = {}
    with suppress(StopIteration, YamlError, AttributeError, LookupError, TypeError, ValueError):
        file = next(root / name for name in _COMPOSE_FILES if (root / name).is_file())
        compose: Any = read_yaml(file.read_bytes()).value
        for name, service in compose["services"].items():
            image, given = _with_defaults(service.get("image")), service.get("environment") or {}
            if ready := _READY.get(image.rpartition("/")[2].partition(":")[0]):
                pairs = given.items() if isinstance(given, dict) else (entry.partition("=")[::2] for entry in given)
                found[name] = {"image": image, "env": {key: _with_defaults(v) for key, v in pairs}, "ready": ready}
    return found


def _with_defaults(value: object) -> str:
    """What Compose would take from the user's shell stays out of sandboxes. Any word will do for a test's database."""
    return re.sub(r"\$\{\w+:?-([^}]*)\}|\$\{[^}]*\}|\$\w+", lambda found: found[1] or "swarm", str(value or "$_"))
