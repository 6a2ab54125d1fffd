"""What an agent is told of its task and its team. The agents are scripted."""

import json
import re
import sys

import pytest

from orchestrator.journal import events as ev
from tests.support.hand_over import hand_over, start_held
from tests.support.plans import FIRST_PLAN
from tests.support.team import CHECKS, PUPPET, verified, write

CASES = {"checks/sound.sh": "! ls bad 2> /dev/null\n", "checks/a.sh": "cat a\n", "checks/b.sh": "cat b\n"}
TASKS = [{"id": name, "tests": [f"checks/{name}.sh"]} for name in "ab"]


def test_task_check_answers_for_this_task_alone_as_the_gate_then_does(team):
    tasks = [TASKS[0], {"id": "b", "verify": "test -e b"}]
    team.configure(tests=[CHECKS], files=CASES, tasks=tasks, agents=2, protected=["checks/sound.sh"]).start()
    first, second = team.puppets(2)
    assert first.fail("task check").splitlines() == [
        "ERROR checks/a.sh: cat: a: No such file or directory",
        "Not yours: 1 failing test, such as checks/b.sh.",
        "Not ready: a is not done yet.",
    ]
    assert "ERROR verify b" in second.fail("task check")

    write(first.workspace, {"a": "", "bad": "", "checks/new.sh": "false"})
    assert "it breaks 1 passing test; 1 of your own tests fails" in first.fail("cd checks && task check")
    write(first.workspace, {"bad": None, "checks/new.sh": "true", "checks/sound.sh": "true"})
    assert "only the user may change checks/sound.sh" in first.fail("task check")
    assert "Ready: 3 tests passed" in first.run("git checkout -q checks && task check")

    first.commit({})
    assert re.fullmatch(
        r"Landed on main as \w{7}\. a is done\.\nYour commit is \w{7}\. "
        r"It leaves 3 passing tests \(\+2\) and 1 failing \(-1\)\.\n",
        first.run("task done"),
    )
    # The second is behind: a.sh fails here and new.sh is absent, though both pass on the branch now.
    assert second.run("touch b && task check").startswith("Not yours: 1 failing test, such as checks/a.sh.\nReady")
    assert "checks/a.sh: passed on the branch" in second.fail("git pull -q && git rm -q checks/a.sh && task check")
    second.run("git commit -qm 'Drop it' -m 'Retires: checks/a.sh' && task check")


@pytest.mark.thorough
def test_task_check_counts_nothing_that_was_pulled_as_the_agents_own_and_calls_no_unchecked_task_ready(team):
    team.configure(tasks=["a"], files={"rules": "1\n"}, protected=["rules"]).start()
    agent = team.puppet()
    team.commit({"rules": "2\n"})
    team.git("push", "swarm", "main")
    said = agent.run(f"git pull -q origin {team.state.git.tip} && task check")
    assert said.startswith("Nothing is broken") and "judge that by its description" in said


def test_notes_reach_the_next_milestone(team):
    tasks = [*verified("a", milestone="first"), *verified("b", milestone="second")]
    first = team.configure(tasks=tasks).start().puppet()
    assert "Your task is needed by b." in first.prompt
    first.commit({"a": ""})
    first.run("task done -m 'Call parse()'")
    first.exit()
    assert "- a (note 1): Call parse()" in team.puppet(2).prompt


@pytest.mark.thorough
def test_only_a_landing_says_done_and_the_prompts_log_has_only_work(team):
    start_held(team, [*verified("a"), *verified("b", depends_on=["a"])])
    hand_over(team.puppet(), message="Write a")
    second = team.puppet(2)
    assert "Done" not in second.run("git log --format=%B")
    team.release_the_gate()
    team.event(ev.TaskDone)
    assert "Done: a" in second.run("git pull -q && git log --format=%B")
    log = second.run(re.search("`(git log[^`]*)`", second.prompt)[1])
    assert [line.partition(" ")[2] for line in log.splitlines()] == ["Write a", "Change"]


@pytest.mark.thorough
def test_a_note_goes_with_the_work_and_spent_ones_are_dropped(team):
    tasks = [*verified("old", priority=0), *verified("a", depends_on=["old"]), *verified("b", depends_on=["a"])]
    team.configure(tasks=tasks, tests=[CHECKS], files={"checks/x.sh": "cat b"}, smoke="true", failure_tasks=False)
    first = team.start().puppet()
    first.run("task note 'Of no use by then'")
    first.finish()
    second = team.puppet(2)
    assert "Your task is needed by b" in second.prompt
    second.run("task note Halfway && task note --kind lesson 'Mind the BOM' && task add 'Tidy up' --after b")
    assert "is not done yet" in second.fail("task done -m 'Call parse()'")
    second.commit({"a": ""})
    second.run("task done -m 'Call parse()'")
    second.exit()

    third = team.puppet(3)
    handed = third.prompt.partition("## From the tasks that yours needs\n\n")[2].partition("\n\n")[0]
    assert handed == "- a (note 4): Call parse()\n- a (note 3): Mind the BOM"
    assert "Halfway" not in third.prompt and "Of no use" not in third.prompt and "@smoke" not in third.prompt
    counts = "2 of 3 listed tasks done. 0 of 1 from failing tests or from agents done."
    assert counts in third.prompt and counts in third.run("task list")
    assert "done  old" in third.run("task list --all") and "done  old" not in third.run("task list")


def test_a_session_sees_who_works_where_and_hears_of_decisions_and_landings_once(team):
    tasks = [*verified("a", "b"), *verified("c", depends_on=["a", "b"])]
    team.configure(tasks=tasks, tests=[CHECKS], files={"checks/x.sh": "", "lexer.py": "\n" * 9}, agents=2).start()
    first, second = team.puppets(2)
    write(second.workspace, {"lexer.py": "\n" * 9 + "last\n"})
    team.event(ev.Editing, session=2)
    listing = first.run("task list")
    assert "You hold a, which is needed by c" in listing and "(session 2), in lexer.py" in listing
    assert "waits c: for a, b" in listing

    first.run("task note --kind decision 'Errors are values'")
    first.commit({"lexer.py": "first\n" + "\n" * 9, "util.py": "", "checks/y.sh": "", "checks/y.expected": ""})
    first.run("git push")
    assert first.run("task news") == "Nothing new.\n"
    assert [line.partition(". ")[0] for line in second.run("task news").splitlines()] == [
        "The team has decided: (note 1) Errors are values",
        "Others have landed changes to lexer.py, which you edit",
        "Others have landed new files: util.py",
    ]
    assert second.run("task news") == "Nothing new.\n"


@pytest.mark.thorough
def test_tests_that_no_suite_runs_are_named_until_they_are_moved(team):
    suite = {"name": "unit", "preset": "pytest", "run": f"{sys.executable} -m pytest tests"}
    test = "def test_it(): pass\n"
    team.configure(tests=[suite], tasks=verified("a"), files={"tests/test_old.py": test, ".gitignore": "__pycache__"})
    agent = team.start().puppet()
    agent.commit({"tests/test_new.py": test, "unit/test_lost.py": test})
    assert "No suite runs unit/test_lost.py, so" in agent.run("git push")
    assert json.loads(team.swarm("report", "--json"))["tests_not_run"] == ["unit/test_lost.py"]
    agent.commit({"tests/test_found.py": test, "unit/test_lost.py": None})
    assert "No suite" not in agent.run("git push") and "no suite" not in team.swarm("report")


@pytest.mark.thorough
def test_a_narrow_plan_is_sent_back_once_and_an_accepted_one_is_summed_up(team):
    team.configure(tasks=[], goal="Four files", planner={"command": PUPPET}, agents=3)
    planner = team.start().puppet()
    chain = [
        verified(name, milestone="m", depends_on=[need] if need else [])[0]
        for need, name in zip(["", *"abc"], "abcd", strict=True)
    ]
    planner.commit(FIRST_PLAN | {"SPEC.md": "Files.\n", "feature_list.json": json.dumps(chain)})
    assert "for being narrow. It keeps 1.0 of 3 agents busy" in planner.fail("task done")
    assert "Accepted 4 new tasks: a, b, c, d. It keeps 1.0 of 3 agents busy" in planner.run("task done")
