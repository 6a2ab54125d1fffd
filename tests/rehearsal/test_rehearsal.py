"""`swarm rehearse` ends on the original tree, whatever the history was like."""

import pytest

from tests.support.team import CHECKS


@pytest.mark.thorough
def test_a_history_with_hidden_dependencies_red_commits_and_renames_is_replayed(team):
    history = [
        {"library": "v1\n"},
        {"library": "v2\n"},
        {"library": "v3\n"},
        {"checks/uses.sh": "grep v3 library\n"},  # applies at once, and fails until v3 has landed
        {"flag": "broken\n"},  # red when it was made
        {"unrelated": "1\n"},
        {"checks/flag.sh": "grep broken flag\n", "flag": "broken on purpose\n"},
        {"checks/old.sh": None, "checks/new.sh": "true\n"},
        {"thing": None},
        {"thing/now a folder é": b"\0\xff\r\n"},
    ]
    start = {"checks/uses.sh": "true\n", "checks/flag.sh": "grep fine flag\n", "checks/old.sh": "true\n"}
    team.configure("false", files=start | {"flag": "fine\n", "thing": "a file\n"}, tests=[CHECKS], protected=["checks"])
    for files in history:
        team.commit(files)

    output = team.swarm("rehearse", "--last", "10", "-n", "8")

    assert "ended on the original tree" in output and "scripted" in output
    for news in ("tried again after", "is joined to", "retiring them", "3 tests passing"):
        assert news in output
    assert (team.git("status", "--porcelain", "--ignored"), team.git("remote")) == ("", "")


def test_a_history_that_ends_red_is_replayed_and_says_so(team):
    team.configure("false", files={"checks/a.sh": "true\n", "checks/b.sh": "true\n"}, tests=[CHECKS])
    team.commit({"checks/a.sh": "false\n"})

    output = team.swarm("rehearse")
    assert "failing for good" in output and "1 test passing, 1 failing" in output


def test_a_set_up_in_which_no_test_passes_is_not_called_proven(team):
    team.configure("false", tests=[{"name": "unit", "run": "no-such-runner"}])
    assert "nothing to replay" in team.swarm("rehearse", status=2)

    team.commit({"a": "1\n"})
    assert "proves nothing" in team.swarm("rehearse", status=3)
