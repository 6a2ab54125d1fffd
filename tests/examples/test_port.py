"""The port example, with its scripted agents."""

import pytest

from tests.support.team import shell


@pytest.mark.thorough
def test_the_old_program_decides_and_the_port_that_differs_is_refused(team):
    output = team.swarm("demo", "../example", "--example", "port")
    assert "cases/total/leading-zero.txt: line 1: expected '9', got '11'" in output
    assert "4 tasks done, 6 tests passing" in output
    assert shell(output.splitlines()[-1], team.root, team.environment).stdout == "5050\n"
