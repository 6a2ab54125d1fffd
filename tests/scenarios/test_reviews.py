"""Nothing is done on an agent's word: the evaluator, the judge, milestones and the smoke check."""

import json
import os

import pytest

from orchestrator.commands.demo import BROWSER
from orchestrator.journal.events import CheckTried, Claimed, Reviewed, SessionStarted
from orchestrator.project import Project
from tests.conftest import require, unavailable
from tests.support.team import PUPPET, WORK, verified


def test_an_evaluator_sees_no_claims_cannot_push_and_reopens_the_task_with_its_findings(team):
    task = {"id": "form", "description": "A form", "steps": ["Submit it empty"]}
    worker = team.configure(tasks=[task], evaluator={"criteria": {"design": 7}}).start().puppet()
    worker.run("task note 'Trust me, it is perfect'; echo planted > ~/planted")
    worker.commit({"form": "1\n"}, "Everything works")
    worker.run("task done")
    worker.exit()

    evaluator = team.puppet(2)
    assert (evaluator.role, evaluator.task) == ("evaluator", "form") and "Submit it empty" in evaluator.prompt
    seen = evaluator.prompt + evaluator.run("git log --all --reflog -p; ls ~; cat form")
    assert not any(claim in seen for claim in ("Trust me", "Everything works", "planted"))
    evaluator.commit({"form": "mended\n"})
    for forbidden in ("git push", "git fetch", "task search perfect", "task note hello", "task claim other"):
        assert "may not use" in evaluator.fail(forbidden)
    assert "PASS or NEEDS_WORK" in evaluator.fail("task verdict 'PASS, mostly' -m fine --score design=9")
    assert "needs its evidence" in evaluator.fail("task verdict PASS --score design=9")
    assert "--score design=N" in evaluator.fail("task verdict PASS -m fine")
    assert team.status()["tasks"]["unreviewed"] == 1
    evaluator.run("task verdict PASS -m 'As code under review might say' --score design=9")
    evaluator.run("printf picture > '../a shot.png'")
    evaluator.answer("PASS -m 'The button overlaps' --score design=4 --attach '../a shot.png'")

    worker = team.puppet(3)
    assert "NEEDS_WORK. design scores 4, and needs 7. The button overlaps" in worker.prompt
    (kept,) = team.events(Reviewed)[0].evidence
    assert kept.endswith("-a_shot.png") and (team.project.evidence / kept).read_text() == "picture"
    worker.finish()
    team.puppet(4).answer("PASS -m 'Saw the error message' --score design=8")
    assert "1 passed by the evaluator" in team.finish()
    assert '"passes": true' in team.upstream("show", "main:feature_list.json")
    assert list(team.project.disks.iterdir()) == []


def test_no_verdict_is_not_a_pass_and_is_not_asked_for_without_end(team):
    team.configure(WORK, tasks=verified("a"), evaluator={"command": "echo PASS"}, attempts=2)

    assert "the evaluator gave no verdict on a in 2 tries" in team.swarm("run", status=3)
    assert len(team.state.team.sessions) == 3 and "passes" not in team.upstream("show", "main:feature_list.json")


def test_work_that_keeps_failing_its_evaluation_is_set_aside(team):
    team.configure(WORK, tasks=verified("a"), evaluator={"command": "task verdict NEEDS_WORK -m ugly"}, attempts=2)

    assert "1 task blocked" in team.swarm("run", status=3) and len(team.state.team.sessions) == 4


def test_a_milestone_opens_the_next_only_after_its_evaluation_and_its_check(team):
    tasks = [*verified("a", "b", milestone="one"), *verified("c", milestone="two")]
    listing = json.dumps({"milestones": [{"id": "one", "verify": "cat glue"}, "two"], "tasks": tasks})
    script = f'[ "$SWARM_TASK" = milestone-one ] && grep -q "glue: No such" && touch glue; {WORK}'
    team.configure(
        script, files={"feature_list.json": listing}, evaluator={"when": "milestone", "command": PUPPET}, agents=3
    )

    evaluator = team.start().puppet(3)
    assert evaluator.duty == "review:milestone:one" and "--task ID" in evaluator.fail("task verdict NEEDS_WORK -m no")
    evaluator.answer("NEEDS_WORK -m 'b is wrong' --task b")
    team.puppet(5).answer("PASS -m good")
    team.puppet(8).answer("PASS -m good")
    team.finish()
    assert [claim.task for claim in team.events(Claimed)] == ["a", "b", "b", "milestone-one", "c"]
    assert [(check.task, bool(check.failure)) for check in team.events(CheckTried)] == [
        ("milestone-one", True),
        ("milestone-two", False),
    ]


@pytest.mark.thorough
def test_the_judge_comes_after_the_commands_and_its_verdict_holds_for_one_goal(team):
    judge = """if tee "$STAGE/judged" | grep -q "in French"
    then task verdict NEEDS_WORK -m "It is English"; else task verdict PASS -m Read; fi"""
    goal = {"outcome": "A poem", "verify": "test -e a", "conditions": ["It rhymes"]}
    evaluator = {"when": "end", "command": "task verdict PASS -m 'Read it aloud'"}
    team.configure(
        f"task note 'It is a masterpiece'; {WORK}",
        tasks=verified("a", "b"),
        goal=goal,
        judge={"command": judge},
        evaluator=evaluator,
    )

    assert "the judge agrees" in team.swarm("run")
    shown = (team.stage / "judged").read_text()
    assert all(text in shown for text in ("It rhymes", "checks pass", "Read it aloud")) and "masterpiece" not in shown
    team.swarm("run")
    assert [start.role for start in team.events(SessionStarted)] == ["worker", "worker", "evaluator", "judge"]

    team.swarm("goal", "A poem in French")
    assert team.status()["goal"] | {"reason": ""} == {"state": "paused", "outcome": "A poem in French", "reason": ""}
    assert "It is English" in team.swarm("run", status=3)
    team.swarm("goal", "--clear")
    assert "no goal" in team.swarm("goal") and "judge agrees" not in team.swarm("run")


def test_a_broken_project_is_mended_by_one_agent_before_any_other_work(team):
    mender = team.configure(tasks=verified("a", "b"), smoke="cat started", agents=2).start().puppet()
    assert mender.task == "@smoke" and "started: No such file" in mender.prompt
    assert "a waits for @smoke" in mender.fail("task claim a")
    mender.commit({"started": "1\n"})
    mender.run("task done")

    other = team.puppet(2)
    other.commit({"started": None})
    assert "@verify/@smoke" in other.fail("git push") and "project is broken" not in other.prompt


def test_a_smoke_check_that_fails_in_a_workspace_is_put_before_its_agent(team):
    agent = team.configure(tasks=verified("a"), smoke='seq 1000; test -z "$SWARM_SESSION"').start().puppet()

    assert "## The project is broken" in agent.prompt and agent.prompt.endswith("1000\n")


@pytest.mark.thorough
def test_the_web_examples_evaluator_finds_in_real_chromium_what_verify_missed(team):
    require("docker")
    if not all(map(os.path.exists, BROWSER)):
        unavailable("chromium, chromium-driver or python3-selenium is not installed")
    team.project = Project.at(team.root / "example")
    team.swarm("demo", "example", "--example", "webapp")

    verdicts = [verdict for verdict in team.events(Reviewed) if verdict.tasks == ("pack-items",)]
    assert [verdict.passes for verdict in verdicts] == [False, True] and "then: nothing" in verdicts[0].findings
    before, after = ((team.project.evidence / name).read_bytes() for name in verdicts[0].evidence)
    assert before.startswith(b"\x89PNG") and before != after
