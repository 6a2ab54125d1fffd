"""Whole runs on task lists in other tools' formats. The agents are scripted."""

import pytest
import yaml

CHECKLIST = """\
# Plan

Tools are lent for a week.

- [ ] 1. Build the models
  - [ ] 1.1 Model a tool
    - verify: `test -f 1.1`
  - [ ] 1.2 Model a loan
    - verify: `test -f 1.2 -a -f 1.1`
""".replace("\n", "\r\n")
AGENT = 'task show; touch "$SWARM_TASK"; git add -A; git commit -qm Work; task done'


@pytest.mark.thorough
def test_a_checklist_is_worked_through_and_ticked(team):
    team.configure(AGENT, files={"tasks.md": CHECKLIST})
    team.commit({"swarm.yaml": (team.root / "swarm.yaml").read_text() + "tasks: tasks.md\n"})
    team.swarm("run")

    assert "Tools are lent for a week." in team.logs() and len(team.state.team.sessions) == 2
    assert team.upstream("show", "main:tasks.md").split() == CHECKLIST.replace("[ ]", "[x]").split()
    team.swarm("run")
    assert len(team.state.team.sessions) == 2


def test_init_names_the_list_that_is_there(team):
    team.commit({"@fix_plan.md": "- [ ] Lend a tool\n", "TODO.md": "- [ ] Sweep\n"})

    assert "Found the task list @fix_plan.md. Set `tasks` to use another: TODO.md." in team.swarm("init")
    assert yaml.safe_load((team.root / "swarm.yaml").read_text())["tasks"] == "@fix_plan.md"


def test_a_folder_in_place_of_the_list_is_refused(team):
    team.configure(files={"feature_list.json/a.md": "- [ ] Lend a tool\n"})

    for command in ("status", "run"):
        assert "feature_list.json is a folder" in team.swarm(command, status=2)
