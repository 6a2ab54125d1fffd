"""A team whose gate is held, so that scripted agents hand their work over."""

from orchestrator.journal.events import Measured
from tests.support.team import CHECKS

SOUND = {"checks/sound.sh": "! ls bad* 2>/dev/null\n"}


def start_held(team, tasks, gate=None, files=None, **settings):
    team.configure(
        tests=[CHECKS], files=SOUND | (files or {}), tasks=tasks, gate={"wait": "0.1s"} | (gate or {}), **settings
    )
    team.start().event(Measured)
    team.hold_the_gate()


def hand_over(agent, files=None, message="Work", status=0):
    agent.commit({agent.task: f"{agent.session}\n"} | (files or {}), message)
    said = agent.fail("task done")
    assert "handed over" in said, said
    agent.exit(status)
    return said


def take_up(agent):
    agent.run('git pull -q --no-rebase --no-edit origin "$SWARM_RESCUE"')


def land(agent):
    agent.run("until task done; do [ $? = 75 ] || exit 1; done")
    agent.exit()


def tries(team):
    return +team.state.history.failed_tries
