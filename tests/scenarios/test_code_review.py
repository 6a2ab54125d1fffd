"""Review before landing. The agents and the reviewer are scripted."""

import pytest

from orchestrator.journal import events as ev
from tests.support.team import verified

# It waits for its verdict for ever, as a script may.
AGENT = """
[ -z "$SWARM_RESCUE" ] || git pull -q --no-edit origin $SWARM_RESCUE
mkdir -p auth; { grep -A1 'denied this' || echo first; } > $SWARM_TASK; [ $SWARM_TASK = free ] || cp $SWARM_TASK auth/
git add -A; git commit -qm "Do $SWARM_TASK"; until task done; [ $? != 75 ]; do :; done
"""
REVIEWER = """
grep -q '^+' || exit 1
git log --format=%s | grep -q '^Do ' && exit 1
if git diff HEAD~ | grep -q '^+first'; then task verdict NEEDS_WORK -m "Check the password"
else task verdict PASS -m Good; fi
"""


@pytest.mark.thorough
def test_a_push_waits_for_the_user_without_an_agent_also_across_runs(team):
    tasks, settings = verified("login", "free"), {"agent": {"linger": "1s"}, "review": {"paths": "auth/"}}
    team.configure(AGENT, tasks=tasks, **settings).start().event(ev.TaskDone, task="free")
    assert team.states() == {"login": "review", "free": "done"} and "login" not in team.files()
    assert "+++ b/auth/login" in team.swarm("diff") == team.swarm("diff", "login")

    team.swarm("deny", "-m", "Check the password")
    team.until(lambda: 2 in team.state.questions.open)
    team.swarm("stop")
    team.finish(3)
    assert "+Check the password" in team.swarm("diff")
    team.swarm("approve")
    team.swarm("run")
    assert "the user denied this change.\nCheck the password" in team.upstream("show", "main:auth/login")
    assert len(team.state.team.sessions) == 3 and not team.status()["questions"]


@pytest.mark.thorough
def test_a_fresh_session_reviews_the_diff_and_its_findings_go_back(team):
    review = {"by": "agent", "command": REVIEWER}
    team.configure(AGENT, tasks=verified("login"), review=review, agent={"linger": "1s"}).swarm("run")
    assert "the reviewer denied this change.\nCheck the password" in team.upstream("show", "main:login")
    assert [session.role for session in team.state.team.sessions.values()] == ["worker", "code reviewer"] * 2


def test_a_newer_push_replaces_one_that_waits_and_the_user_is_asked_if_no_reviewer_answers(team):
    review = {"by": "agent", "command": "true"}
    agent = team.configure(tasks=verified("a"), review=review, attempts=1, agents=2).start().puppet()
    agent.commit({"a": "1\n"})
    assert "Queued: it waits for a review" in agent.fail("git push")
    team.event(ev.Asked)
    agent.commit({"a": "2\n"})
    agent.fail("task done")
    agent.exit(75)
    team.until(lambda: list(team.state.questions.open) == [2])
    assert "give the number" in team.swarm("approve", status=2) and "`swarm approve 2`" in team.swarm("diff")
    team.swarm("approve", "2")
    team.finish()
    assert team.upstream("show", "main:a") == "2"


def test_an_edit_that_follows_a_rename_into_reviewed_files_is_reviewed(team):
    lines = "".join(f"{n}\n" for n in range(20))
    agent = team.configure(tasks=["a"], files={"login": lines}, review={"paths": "auth/"}).start().puppet()
    team.commit({"login": None, "auth/login": lines})
    team.git("push", "-q", "swarm")
    agent.commit({"login": f"{lines}back door\n"})
    assert "changes auth/login, which needs a review" in agent.fail("git push")
    assert "it waits for a review" in agent.fail("git pull -q --no-edit && git push")
