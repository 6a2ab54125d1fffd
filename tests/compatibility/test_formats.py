"""Runs that earlier releases stored open whole and go on. Each in stored_runs/ was made by scripted agents."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.team import WORK, verified

STORED = sorted(Path(__file__).with_name("stored_runs").iterdir())


def holds(found, wanted):
    return (
        all(holds(found[key], value) for key, value in wanted.items()) if isinstance(wanted, dict) else found == wanted
    )


@pytest.mark.parametrize("stored", STORED, ids=lambda folder: folder.name)
def test_a_stored_run_shows_what_it_showed_then_and_goes_on_to_the_goal(team, stored):
    team.git("clone", "-q", "--mirror", str(stored / "upstream.bundle"), str(team.project.upstream))
    team.git("pull", "-q", str(team.project.upstream), "refs/swarm/user")
    (team.project.state / ".gitignore").write_text("*\n")
    with closing(sqlite3.connect(team.project.journal)) as database:
        database.executescript((stored / "journal.sql").read_text())

    assert holds(team.status(), json.loads((stored / "status.json").read_text()))
    assert "Achieved: 3 tasks done" in team.swarm("run")
    assert team.upstream("show", "main:second") == "begun" and "Use short names" in team.swarm("search", "names")
    team.swarm("publish")
    assert team.git("show", "swarm-result:first") == "done"


@pytest.mark.parametrize("command", ["run", "status", "report"])
def test_state_from_a_newer_swarm_is_refused_and_left_alone(team, command):
    team.configure(WORK, tasks=verified("a")).swarm("steer", "Hello")
    (team.project.state / "format").write_text("2\n")
    assert ".swarm has format 2" in team.swarm(command, status=2)

    (team.project.state / "format").unlink()
    with closing(sqlite3.connect(team.project.journal)) as database:
        database.execute("PRAGMA user_version = 99")
    assert "has format 99" in team.swarm(command, status=2) and not team.project.upstream.exists()
