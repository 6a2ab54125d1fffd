"""Runners that harness knows how to list and select from, and how their projects are recognised.

Each preset is the module of its name, whose `run` yields a job's results.
"""

from pathlib import Path

BY_FILE = ("node", "jest", "vitest", "mocha", "bun", "rspec")
BY_CLASS = ("maven", "gradle")
PRESETS = ("pytest", "cargo", "nextest", "go", "ctest", *BY_FILE, *BY_CLASS)

_PYTHON_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini")


def recognise(root: Path) -> list[dict[str, object]]:
    """The `tests:` entries for the project in this folder, judged from its files alone."""
    if entries := recognise_native(root):
        return entries
    from test_harness.presets.manifests import suites_in

    return suites_in(root)


def recognise_native(root: Path) -> list[dict[str, object]]:
    """Python, Rust, Go and CMake, whose projects often keep a package.json or a pom.xml for their tools."""
    found = []
    if _uses_pytest(root):
        found.append("pytest")
    if (root / "Cargo.toml").is_file():
        found.append("nextest" if (root / ".config/nextest.toml").is_file() else "cargo")
    if (root / "go.mod").is_file():
        found.append("go")
    if _mentions(root / "CMakeLists.txt", b"enable_testing", b"include(ctest)"):
        found.append("ctest")
    return [{"name": "unit" if len(found) == 1 else preset, "preset": preset} for preset in found]


def _uses_pytest(root: Path) -> bool:
    if any((root / name).is_file() for name in ("pytest.ini", "pytest.toml", "conftest.py")):
        return True
    if any(_mentions(root / name, b"[tool.pytest", b"[tool:pytest]", b"[pytest]") for name in _PYTHON_SETTINGS):
        return True
    folders = ("", "tests/**/", "test/**/", "*/tests/")
    return any(any(root.glob(folder + name)) for folder in folders for name in ("test_*.py", "*_test.py"))


def _mentions(path: Path, *phrases: bytes) -> bool:
    content = path.read_bytes().lower().replace(b" ", b"") if path.is_file() else b""
    return any(phrase in content for phrase in phrases)
