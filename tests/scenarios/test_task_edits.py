"""The user edits the task list, during a run and after one."""

import json
from dataclasses import replace

import pytest

from orchestrator.journal import events as ev
from orchestrator.journal.store import Journal
from tests.support.team import CHECKS, WORK, verified, write

pytestmark = pytest.mark.thorough

LIST = "feature_list.json"
GIVES_UP = "task release --blocked -m Stuck"


def edit(team, commit=True, **changes):
    entries = [entry | changes.get(entry["id"], {}) for entry in json.loads((team.root / LIST).read_text())]
    files = {LIST: json.dumps(entries, indent=2)}
    team.commit(files) if commit else write(team.root, files)


def finished(team, *names):
    team.configure(WORK, tasks=verified(*names, description="Make it", priority=1, passes=False)).swarm("run")


def pull(team):
    team.git("pull", "-q", "--no-rebase", "swarm", "main")


def squash(team):
    team.swarm("publish")
    team.git("merge", "--squash", "swarm-result")
    team.git("commit", "-qm", "Take the team's work")


def merge_published(team):
    team.swarm("publish")
    team.git("merge", "--no-edit", "swarm-result")


def done(team):
    return [event.task for event in team.events(ev.TaskDone)]


def marked(team):
    return [entry["id"] for entry in json.loads(team.upstream("show", f"main:{LIST}")) if entry["passes"]]


@pytest.mark.parametrize(
    ("take", "commit"),
    [(lambda team: None, True), (pull, False), (squash, True), (merge_published, True)],
    ids=["old", "pulled", "squashed", "published"],
)
def test_a_finished_task_that_is_edited_is_new_work_and_its_neighbour_is_not(team, take, commit):
    finished(team, "a", "b")
    take(team)
    edit(team, commit, a={"description": "Make it better"})
    team.swarm("run")

    assert done(team) == ["a", "b", "a"]


@pytest.mark.parametrize(
    ("take", "mark"),
    [(lambda team: None, {"passes": False}), (pull, {"status": "todo"}), (pull, {})],
    ids=["old", "status", "unmarked"],
)
def test_so_is_one_whose_id_is_made_from_its_text(team, take, mark):
    entries = [{"description": name, "verify": f"test -e {name}", "priority": 1, **mark} for name in ("old", "other")]
    team.configure(WORK, files={LIST: json.dumps({"userStories": entries}, indent=2)}).swarm("run")
    take(team)
    team.commit({LIST: (team.root / LIST).read_text().replace("old", "new")})
    team.swarm("run")

    assert done(team) == ["old", "other", "new"] and "new" in team.files()


def test_a_finished_task_stays_done_under_a_new_id_until_it_breaks(team):
    finished(team, "a")
    pull(team)
    edit(team, a={"id": "renamed"})
    team.swarm("run")
    assert done(team) == ["a"]

    team.configure(GIVES_UP, files={"a": None})
    assert "1 task blocked" in team.swarm("run", status=3)


def test_a_task_is_not_marked_for_work_on_an_edit_that_the_branch_lacks(team):
    team.configure(WORK, tasks=verified("a", "b", passes=False))
    edit(team, False, a={"verify": "true"})
    team.swarm("run")

    assert done(team) == ["a", "b"] and marked(team) == ["b"]


def test_a_task_that_the_user_rewrites_and_marks_is_done(team):
    finished(team, "a")
    edit(team, a={"description": "I did this myself", "passes": True})
    team.swarm("run")

    assert done(team) == ["a"] and team.state.backlog.tasks["a"].marked_done


def test_a_broken_task_reopens_and_loses_swarms_mark_until_the_user_sets_their_own(team):
    finished(team, "a")
    pull(team)
    team.configure(GIVES_UP, files={"a": None})
    assert "1 task blocked" in team.swarm("run", status=3)
    assert marked(team) == []

    pull(team)
    edit(team, a={"passes": True})
    assert "Achieved" in team.swarm("run")


def test_a_mark_in_the_users_old_copy_overrules_a_reopening(team):
    team.configure(WORK, tasks=[{"id": "a", "verify": "test -e a -a ! -e veto", "passes": False}]).swarm("run")
    team.configure(GIVES_UP, files={"veto": ""}).swarm("run", status=3)
    edit(team, a={"passes": True})

    assert "Achieved" in team.swarm("run")


def test_a_task_that_an_earlier_release_left_broken_under_swarms_mark_reopens(team):
    finished(team, "a")
    pull(team)
    team.commit({"a": None})
    journal = Journal(team.project.journal)
    journal.record(
        ev.TasksListed((replace(journal.state.backlog.tasks["a"], marked_done=True),)),
        ev.Retired(("@verify/a",), "they do not pass on the branch itself"),
        ev.Measured(0, gone=("@verify/a",)),
    )
    journal.close()
    team.swarm("run")

    assert done(team) == ["a", "a"] and "a" in team.files()


def test_in_a_new_journal_swarms_marks_hold_until_a_task_is_edited_broken_or_unmarked(team):
    finished(team, "kept", "edited", "broken", "unmarked")
    pull(team)
    team.swarm("clean", "--all")
    team.git("rm", "-q", "broken")
    edit(team, edited={"description": "Make it better"})
    team.swarm("run")
    assert done(team) == ["edited", "broken"]

    pull(team)
    edit(team, unmarked={"passes": False})
    team.swarm("run")
    assert done(team) == ["edited", "broken", "unmarked"]

    pull(team)
    team.swarm("clean", "--all")
    team.swarm("run")
    assert done(team) == []


def test_respelling_ids_loses_nothing_even_with_a_push_at_the_gate(team):
    tasks = [*verified("Old-One", passes=False), *verified("parse-if", depends_on="Old-One", passes=False)]
    team.configure(tasks=tasks, tests=[CHECKS], files={"checks/a.sh": ""}).start()
    team.puppet(1).finish()
    failing = team.puppet(2)
    failing.run("echo begun > draft; task note 'Mind the else'")
    failing.exit(1)
    agent = team.puppet(3)
    agent.commit({"parse-if": ""})
    team.hold_the_gate()
    push = agent.start("task done")
    team.wait_until_testing()
    before = team.state
    edit(team, False, **{"Old-One": {"id": "old_one"}, "parse-if": {"id": "Parse_If"}})
    team.until(lambda: len(team.events(ev.TasksListed)) == 2)

    assert replace(team.state.backlog, plan_version=0) == replace(before.backlog, plan_version=0)
    assert before.backlog.tries["parse-if"] == 1 and before.rescues_for("parse-if")
    assert "@verify/Old-One" in team.state.tests.passing
    team.release_the_gate()
    assert "parse-if is done" in push.communicate()[0]
    team.git("commit", "-qam", "Respell")
    team.git("push", "-q", "swarm")
    agent.exit()
    team.finish()
    team.swarm("run")
    assert done(team) == ["Old-One", "parse-if"] and marked(team) == ["old_one", "Parse_If"]


def test_task_add_refuses_to_close_a_cycle_through_a_dropped_task(team):
    team.configure(tasks=["held", "gone"]).start()
    agent = team.puppet()
    agent.run("task add later --after gone")
    team.configure(tasks=["held"], commit=False)
    team.until(lambda: "gone" not in team.state.backlog.tasks)

    assert "would make a cycle" in agent.fail("task add gone --after later")
    assert "Added gone" in agent.run("task add gone")
