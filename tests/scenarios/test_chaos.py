"""A short `make chaos`, with each kind of fault once."""

import subprocess
import sys

import pytest

from orchestrator.shipped import shipped
from tests.conftest import require


@pytest.mark.thorough
@pytest.mark.timeout(500)
def test_a_team_comes_through_each_kind_of_fault():
    require("docker")
    command = [sys.executable, "-m", "tests.support.chaos", "--agents=3", "--tasks=21", "--faults=6"]
    done = subprocess.run(command, cwd=shipped(""), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    assert done.returncode == 0 and "6 faults" in done.stdout, done.stdout
