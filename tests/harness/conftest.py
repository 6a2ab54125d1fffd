"""A scratch project, and `harness` run in it as a sandbox runs it: isolated, with only PyYAML beside it."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import yaml

import test_harness


class Project:
    def __init__(self, root, command, env):
        self.root = root
        self.command = command
        self.env = env

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())

    def configure(self, *suites, **extra):
        """As the supervisor does, with a JSON file outside the work tree."""
        path = self.root.parent / "harness.json"
        path.write_text(json.dumps({"tests": suites, **extra}))
        self.env["HARNESS_CONFIG"] = str(path)

    def run(self, *arguments, folder=".", **env):
        command = [*self.command, *arguments]
        return subprocess.run(command, cwd=self.root / folder, env=self.env | env, capture_output=True, text=True)

    def report(self, *arguments, **env):
        done = self.run("--json", *arguments, **env)
        assert done.stdout, done.stderr
        report = json.loads(done.stdout)
        assert done.returncode == (1 if report["failed"] else 0)
        return report

    def statuses(self, *arguments, **env):
        return {result["id"]: result["status"] for result in self.report(*arguments, **env)["results"]}

    def reasons(self, *arguments, **env):
        """Each failure's reason, and the status of every other test."""
        results = self.report(*arguments, **env)["results"]
        return {result["id"]: result.get("reason", result["status"]) for result in results}

    def ids(self, *ids):
        """The arguments that select exactly these."""
        path = self.root.parent / "ids.json"
        path.write_text(json.dumps(ids))
        return "--ids", str(path)


@pytest.fixture(scope="session")
def harness_library(tmp_path_factory):
    library = tmp_path_factory.mktemp("library")
    for package in (test_harness, yaml):
        (library / package.__name__).symlink_to(Path(package.__file__).parent)
    return library


@pytest.fixture
def project(tmp_path, harness_library):
    root = tmp_path / "project"
    subprocess.run(["git", "init", "-q", root], check=True)
    bytecode = harness_library / "bytecode"
    start = f"import sys; sys.path.append({str(harness_library)!r}); from test_harness.cli import main; main()"
    python = os.environ.get("TEST_HARNESS_PYTHON", sys.executable)
    dropped = ("SWARM_", "HARNESS_", "PYTEST_", "PYTHON", "CARGO_TARGET_DIR")
    env = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
    env |= {"PYTHONPYCACHEPREFIX": str(bytecode), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return Project(root, [python, "-I", "-S", "-X", f"pycache_prefix={bytecode}", "-c", start], env)
