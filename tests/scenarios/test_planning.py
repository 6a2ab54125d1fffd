"""The planner: a first plan, further ones, and splitting a task that is too hard."""

import json

import pytest

from orchestrator.journal.events import Claimed, SessionStarted
from tests.support.plans import FIRST_PLAN, TASKS
from tests.support.team import PUPPET, WORK, verified


def listing(*tasks):
    return {"feature_list.json": json.dumps(tasks)}


def test_a_sentence_becomes_a_plan_that_is_checked_and_waits_for_the_user(team):
    team.configure(f"test -e ~/set-up && {{ {WORK}; }}", planner={"command": PUPPET}, agents=2, commit=False)
    planner = team.start("Greet the $(world)", command="plan").puppet()
    assert "Greet the $(world)" in planner.prompt and "First grow the goal" in planner.prompt

    planner.commit(listing({"id": "a", "passes": True}) | {"swarm.plan.yaml": "sandbox: {kind: none}"})
    refusal = planner.fail("task done")
    for mistake in ("marked as passing", "no `verify`", "no SPEC.md", "no init.sh", "no `milestone`", "unknown key"):
        assert mistake in refusal
    planner.commit(FIRST_PLAN | {"SPEC.md": "Greet.\n"} | listing(TASKS[0] | {"verify": "true"}))
    assert "of hello passes already" in planner.fail("task done")
    planner.commit(listing(TASKS[2]))
    planner.run("task done")
    planner.exit()
    assert "The plan: 1 task in 1 milestone" in team.finish(3)
    assert "swarm approve" in team.swarm("run", status=3) and team.events(Claimed) == []

    assert "-m" in team.swarm("deny", status=2)
    team.swarm("deny", "-m", "Too thin")
    planner = team.start().puppet(2)
    assert "Too thin" in planner.prompt
    planner.commit(listing(*TASKS))
    planner.run("task done")
    planner.exit()
    shown = team.finish(3)
    assert "keeps 1.5 agents busy on average, and 2 at most" in shown and "pypi.org" in shown

    team.swarm("approve")
    assert "3 tasks done, 1 test passing" in team.swarm("run")
    assert team.git("status", "--porcelain") == "?? swarm.yaml"


@pytest.mark.thorough
def test_the_planner_runs_again_when_the_list_is_dry_and_may_only_add(team):
    team.configure(
        WORK, tasks=verified("a"), goal={"outcome": "Two files", "verify": "cat b"}, planner={"command": PUPPET}
    )
    (team.root / "feature_list.json").write_text(json.dumps(verified("a", "local")))
    planner = team.start().puppet(3)
    assert planner.duty == "plan:further" and "b: No such file" in planner.prompt

    planner.commit(listing({"id": "a", "verify": "true"}, *verified("b")))
    assert "a is changed" in planner.fail("task done")
    planner.commit(listing(*verified("b")))
    assert "a is gone" in planner.fail("task done")
    planner.commit(listing(*verified("a", "b")) | {"swarm.plan.yaml": "sandbox: {allow: [example.org]}"})
    assert "swarm.plan.yaml is protected" in planner.fail("task done")
    planner.commit({"swarm.plan.yaml": None})
    planner.run("task done")
    planner.exit()
    assert "3 tasks done" in team.finish()


def test_a_planner_that_sees_no_way_on_ends_the_run_with_its_reason(team):
    planner = {"command": "grep -q 'when: the API is gone' && task release --blocked -m 'The API is gone'"}
    team.configure(goal={"outcome": "Call it", "blocked_when": "the API is gone"}, planner=planner)

    assert "Unmet: the planner sees no way on: The API is gone" in team.swarm("run", status=3)


@pytest.mark.thorough
def test_a_hard_task_goes_to_the_stronger_model_then_to_the_planner_and_is_then_set_aside(team):
    script = f'[ $SWARM_TASK != hard ] && {{ {WORK}; exit; }}; task note --kind lesson "Way $SWARM_SESSION fails"'
    team.configure(script, tasks=verified("hard"), attempts=2, stronger={"timeout": "3h"}, planner={"command": PUPPET})
    planner = team.start().puppet(5)
    tried = planner.prompt.split("## Why earlier tries failed")[1].split("##")[0]
    assert [f"Way {number} fails" in tried for number in (1, 2, 3, 4)] == [False, True, True, True]

    planner.commit(listing(*verified("hard"), *verified("part", depends_on=["hard"])))
    assert "part waits for hard" in planner.fail("task done")
    planner.commit(listing(*verified("hard", "part")))
    planner.run("task done")
    planner.exit()
    assert "1 task blocked" in team.finish(3)
    assert [(start.role, start.task) for start in team.events(SessionStarted)] == [
        *[("worker", "hard")] * 2,
        *[("stronger", "hard")] * 2,
        ("planner", None),
        ("worker", "part"),
        *[("stronger", "hard")] * 2,
    ]


@pytest.mark.parametrize(
    ("content", "remedy"), [(None, "Check the path"), (b" \n", "is empty"), ("é".encode("utf-16"), "Save it as UTF-8")]
)
def test_a_spec_that_cannot_be_read_is_refused_before_anything_starts(team, content, remedy):
    team.configure(planner=True, files={} if content is None else {"idea.md": content}, commit=False)

    assert remedy in team.swarm("plan", "idea.md", status=2) and not team.project.state.exists()


def test_a_changed_goal_is_not_met_by_the_old_goals_tasks(team):
    team.configure(WORK, tasks=verified("a"), goal="One file").swarm("run")
    team.swarm("goal", "Something else")

    assert "the goal has changed" in team.swarm("run", status=3)


def test_a_request_for_a_plan_ends_when_the_planner_declines_it(team):
    team.configure(WORK, tasks=verified("a"), planner={"command": "task release --blocked -m 'The list is whole'"})

    assert "The list is whole" in team.swarm("plan", "One file") and team.state.backlog.done == {"a": True}
