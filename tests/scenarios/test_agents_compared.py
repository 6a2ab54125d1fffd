"""The report's comparison of a mixed team. The agents are scripted."""

import json

import pytest

from tests.support.team import verified

WORK = 'touch "$SWARM_TASK"; git add -A; git commit -qm Work; task done'
TOGETHER = 'touch "$STAGE/$SWARM_ROLE"; until [ -e "$STAGE/worker" -a -e "$STAGE/hasty" ]; do sleep .05; done'


@pytest.mark.thorough
def test_each_role_has_its_own_counts(team):
    hasty = {"agents": 1, "model": "small", "command": f"{TOGETHER}; task done; {WORK}"}
    team.configure(f"{TOGETHER}; {WORK}", tasks=verified("a", "b"), agents=2, roles={"hasty": hasty}).swarm("run")

    keys = ("agent", "role", "tasks_landed", "first_tries", "first_tries_landed", "refusals")
    found = [[row[key] for key in keys] for row in json.loads(team.swarm("report", "--json"))["by_agent"]]
    assert found == [["command", "worker", 1, 1, 1, 0], ["command small", "hasty", 1, 1, 0, 1]]
    assert (
        "0 of 1 at the first try (0%), 1 refusal" in (report := team.swarm("report")) and "may well be chance" in report
    )
