"""One repository, one job after another. The agents are scripted."""

import json
import os
from contextlib import closing
from pathlib import Path

import pytest

from orchestrator.journal.events import JobStarted
from orchestrator.journal.store import Journal
from orchestrator.project import NEXT_JOURNAL, Project
from orchestrator.project.jobs import finish_putting_away, job_named, name_of
from tests.support.team import WORK, verified

AGENT = f'grep -o "of job.*" > seen; task note --kind decision "Use tabs in $SWARM_TASK"; task note Halfway; {WORK}'


def test_a_second_job_starts_from_a_squash_with_a_fresh_budget_and_the_first_ones_decisions(team):
    assert "nothing to put away" in team.configure(AGENT, tasks=verified("a"), budget={"sessions": 1}).swarm(
        "new", status=2
    )
    team.swarm("run")
    team.swarm("publish", "--onto", "main")
    team.git("switch", "-qc", "next")
    team.git("merge", "--squash", "swarm-review")
    team.configure(AGENT, tasks=verified("a", "b"), budget={"sessions": 1})
    assert "swarm new" in team.swarm("run", status=2)

    team.swarm("new", "second")
    assert "2 tasks done" in team.swarm("run")  # in its one session
    assert "of job 1 (note 1): Use tabs in a" in team.upstream("show", "next:seen")
    jobs = json.loads(team.swarm("jobs", "--json"))
    assert [(job["name"], job["branch"], job["done"], job["is_current"]) for job in jobs] == [
        ("", "main", 1, False),
        ("second", "next", 2, True),
    ]
    assert json.loads(team.swarm("status", "--json", "--job", "1"))["branch"] == "main"
    assert "a is done" in team.swarm("logs", "--job", "1") and "a is done" not in team.swarm("logs", "--job", "second")
    assert "1 task done" in team.swarm("report", "--job", "1")
    assert "no job called" in team.swarm("report", "--job", "third", status=2)

    assert "swarm-result-2" in team.swarm("publish")
    team.git("branch", "-D", "swarm-review")
    assert "publish --job 1" in team.swarm("clean", "--all", status=2)
    team.swarm("publish", "--job", "1", "--per-task")
    team.swarm("clean", "--all")


@pytest.mark.parametrize("steps", range(6))
def test_a_crash_while_a_job_is_put_away_loses_nothing(tmp_path, monkeypatch, steps):
    project, renamed = Project.at(tmp_path), []
    project.create_folders()
    project.upstream.mkdir()
    for file in (project.journal, project.index, project.logs / "agent_1.log"):
        file.write_text("old")
    with closing(Journal(project.state / NEXT_JOURNAL)) as journal:
        journal.record(JobStarted(5, "new"))  # the user has deleted the first three

    def rename(source, target):
        if len(renamed) == steps:
            raise SystemExit
        renamed.append(os.rename(source, target))

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Path, "rename", rename)
        finish_putting_away(project)
    finish_putting_away(project)
    first, second = (job_named(tmp_path, number) for number in "45")
    assert (first.journal.read_text(), name_of(second)) == ("old", "new")
    assert first.upstream.is_dir() and (first.logs / "agent_1.log").exists() and not second.index.exists()
