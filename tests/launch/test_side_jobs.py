"""What only shows or measures a run cannot end it. The agent is scripted."""

import sys

import pytest

from tests.support.team import WORK, shell, verified

PROGRAM = """
import orchestrator
from orchestrator.commands import main
from orchestrator.launch import live_view
from orchestrator.supervisor import disk_monitor

def broken(*arguments):
    raise KeyError("a bug")
"""


def output_of(team, code):
    team.configure(WORK, tasks=verified("a"))
    environment = team.environment | {"FORCE_COLOR": "1", "TERM": "xterm"}  # rich then takes a pipe for a terminal
    return shell([sys.executable, "-c", PROGRAM + code, "run"], team.root, environment).stdout


@pytest.mark.parametrize(
    ("bug", "message"),
    [
        ("live_view.panel = broken", "The live table failed"),
        ("disk_monitor.oversized, disk_monitor.SURVEY_SECONDS = broken, 0", "The disks could not be measured"),
    ],
)
def test_a_bug_is_logged_and_the_run_goes_on(team, bug, message):
    output = output_of(team, f"{bug}; main()")
    assert message in output and "KeyError: 'a bug'" in output and "a" in team.files()


def test_a_quiet_run_writes_nothing_to_the_terminal(team):
    assert output_of(team, "orchestrator.run()") == ""
