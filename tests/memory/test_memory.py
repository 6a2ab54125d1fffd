"""What one session leaves for the next: notes, search, skills, and the briefing that carries them."""

import re
from contextlib import closing

import pytest

from orchestrator.config.schema import Config
from orchestrator.journal import events as ev
from orchestrator.journal.store import Journal
from orchestrator.memory.search import Index
from orchestrator.project import Project
from orchestrator.supervisor.briefing import briefing
from orchestrator.tasks import Task
from tests.support.team import CHECKS, PUPPET, verified


def test_notes_never_conflict_and_can_be_found_superseded_and_revoked(team):
    tasks = [*verified("a", "b"), {"id": "c", "description": "Round the prices", "depends_on": ["b"]}]
    first, second = (
        team.configure(tasks=tasks, agents=2, tests=[CHECKS], files={"checks/a.sh": "true\n"}).start().puppets(2)
    )
    first, second = sorted((first, second), key=lambda agent: agent.task == "b")
    first.run("task note --kind decision 'Prices are floats'; task note --kind blind-spot 'Nothing tests refunds'")
    second.run(
        "echo 0.1 > ../proof; task note --kind decision 'Prices are whole cents' --supersedes 1 --attach ../proof"
    )
    first.run("task note --kind lesson 'Never cache \"NEAR(\" tokens'")
    team.swarm("note", "Use British spelling")

    assert "the user's" in first.fail("task note --revoke 5") and "only the user" in first.fail(
        "task note --kind steering x"
    )
    assert re.fullmatch(
        r"note 3, decision, by agent-0\d \(session \d\) on b: Prices are whole cents\n", first.run("task search price")
    )
    assert "Never cache" in first.run("task search '\"NEAR( OR * -tokens'") and "Never cache" in team.swarm(
        "search", "cache"
    )
    team.swarm("note", "--revoke", "4")
    assert "Nothing was found" in first.run("task search cache")
    first.commit({"agent_notes/DECISIONS.md": "Mine\n"})
    assert "agent_notes/DECISIONS.md is protected" in first.fail("git push")
    second.finish()

    prompt = team.puppet(3).prompt
    assert "whole cents" in prompt and "floats" not in prompt and "Never cache" not in prompt
    assert "Nothing tests refunds" in prompt and "- b: its check passed" in prompt and f"- a: {first.name}" in prompt
    team.swarm("stop")
    page = team.upstream("show", "main:agent_notes/DECISIONS.md")
    assert re.search(
        r"\*\*3\.\*\* agent-0.*on b, at \w{7}, 20.*UTC, evidence \w+-proof\n> Prices are whole cents", page
    )
    assert "- [x] b" in team.upstream("show", "main:agent_notes/PROGRESS.md")
    team.project.index.write_text("damaged")
    assert "whole cents" in team.swarm("search", "cents") and "Nothing tests refunds" in team.swarm("report")


def test_a_session_that_dies_without_a_note_gets_one_from_the_facts(team):
    script = f"[ $SWARM_SESSION = 1 ] && {{ echo '$ make parser'; echo 1 > parser.c; exit 9; }}; {PUPPET}"
    agent = team.configure(script, tasks=verified("a")).start().puppet(2)

    assert re.search(
        r"swarm \(note 1\): agent-01 .* failed after .* changes parser.c. Its last commands: make parser", agent.prompt
    )
    assert "session 1 on a, failed" in agent.run("task search make parser")


def test_a_skill_is_listed_only_while_its_check_passes_on_the_branch(team):
    agent = team.configure(tasks=verified("a")).start().puppet()
    agent.commit({"bin/count": "echo 3\n"})
    agent.run("task skill bin/count --check '[ $(sh bin/count) = 3 ]' -m 'Counts things'")
    assert "Counts things" not in agent.run("task brief")

    agent.run("git push")
    team.event(ev.SkillsChecked, passing=("bin/count",))
    assert "`bin/count`: Counts things" in agent.run("task brief")
    agent.commit({"bin/count": "echo 4\n"})
    agent.run("git push")
    team.event(ev.SkillsChecked, passing=())
    assert "Counts things" not in agent.run("task brief")


def test_every_aid_can_be_switched_off(team):
    agent = team.configure(tasks=verified("a"), memory=False, briefing=False, questions=False).start().puppet()

    assert re.findall("^## (.*)", agent.prompt.split("# Briefing")[1], re.M) == ["Your task", "You"]
    for command in ("note x", "search x", "skill a --check true -m x"):
        assert "switched off" in agent.fail(f"task {command}")
    assert "nobody answers" in agent.fail("task ask why") and agent.run("touch a; task hook Stop") == ""


@pytest.mark.parametrize("cap", [4096, 8192])
def test_after_five_hundred_sessions_a_briefing_has_every_part_within_its_cap_and_a_stable_start(tmp_path, cap):
    project = Project(tmp_path, tmp_path)
    config = Config(agent={"cli": "claude"}, goal={"outcome": "语" * 9000})
    tasks = [Task(f"t{n}", f"Task {n} " + "é" * n, "Parse the syntax. " * n) for n in range(1, 503)]
    with closing(Journal(project.journal)) as journal:
        events = [ev.RunStarted("", 2, "", "", usd=50), ev.TasksListed(tuple(tasks))]
        for number, task in enumerate(tasks, 1):
            events += [ev.SessionStarted(number, "agent-01", task.id, "", "log"), ev.Claimed(task.id, number, "", "")]
            events += [ev.Noted(number, task.id, f"{kind} {number} syntax " * 200, kind) for kind in ev.NoteKind]
            events += [ev.TaskDone(task.id, number, True), ev.SessionEnded(number, ev.Outcome.FINISHED)] * (
                number <= 500
            )
        journal.record(*events, ev.PushRefused(502, "", "ERROR long\n" * 900))
        with closing(Index(project, journal.state)) as index:
            texts = [briefing(journal.state, config, index, journal.state.team.sessions[n], cap) for n in (501, 502)]

    assert all(0.9 * cap < len(text.encode()) <= cap for text in texts)
    assert texts[0].split("## Your task")[0] == texts[1].split("## Your task")[0]
    for part in (
        "steering 502",
        "t502: Task 502",
        "Where this was left",
        "Decisions that bear",
        "t501: agent-01",
        "500 of 502",
        "$20.00 left",
    ):
        assert part in texts[1]
