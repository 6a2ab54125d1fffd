"""Sessions that end while their push is queued. The agents are scripted."""

import json
import signal

import pytest

from orchestrator.journal import events as ev
from tests.support.hand_over import SOUND, hand_over, land, start_held, take_up, tries
from tests.support.team import CHECKS, verified

# It never waits, and never mends.
ALWAYS_BAD = 'echo $SWARM_SESSION > bad; touch "$SWARM_TASK"; git add .; git commit -qm Work; task done; [ $? = 75 ]'


@pytest.mark.parametrize("status", [0, 75])
def test_a_session_that_hands_over_is_a_success_and_its_agent_goes_on(team, status):
    start_held(team, verified("a", "b", "c"), budget={"no_progress": 1})
    first = team.puppet()
    first.commit({"a": "1\n"})
    assert "block" in first.run("task hook Stop")

    assert "place 1" in first.fail("task done")
    assert first.run("task hook Stop") == ""
    first.exit(status)
    hand_over(team.puppet(2), status=status)
    third = team.puppet(3)
    assert len(team.locks()) == 3
    team.release_the_gate()
    third.commit({"c": "1\n"})
    land(third)

    output = team.finish()
    assert "a, handed over" in output and "failed" not in output
    assert {ended.outcome for ended in team.events(ev.SessionEnded)} == {ev.Outcome.FINISHED}
    assert not team.events(ev.WorkRescued | ev.Noted | ev.Released)
    assert json.loads(team.swarm("report", "--json"))["agent_seconds"]["refused"] == 0


def test_a_refusal_goes_ahead_of_new_work_with_the_commits_and_the_reason_and_costs_no_try(team):
    start_held(team, verified("a", "b", "c"), attempts=1)
    hand_over(team.puppet(), {"bad": "1\n"}, "Write a")
    second = team.puppet(2)
    urgent = [*verified("urgent", priority=0), *verified("a", "b", "c")]
    team.configure(tests=[CHECKS], tasks=urgent, gate={"wait": "0.1s"}, attempts=1, commit=False)
    team.until(lambda: "urgent" in team.state.backlog.tasks)
    team.release_the_gate()
    team.event(ev.Released, task="a")
    second.commit({"b": "1\n"})
    land(second)

    mender = team.puppet(3)
    assert mender.task == "a" and "ERROR checks/sound.sh" in mender.prompt
    take_up(mender)
    mender.commit({"bad": None}, "Mend a")
    land(mender)
    team.until(lambda: "a" in team.files())
    assert team.upstream("show", "main:a") == "1" and not tries(team) and not team.events(ev.Noted)


def test_a_refusal_that_comes_before_the_session_ends_is_news_and_still_costs_no_try(team):
    start_held(team, verified("a"), attempts=1)
    agent = team.puppet()
    agent.commit({"a": "1\n", "bad": "1\n"})
    agent.fail("task done")
    team.release_the_gate()
    team.event(ev.PushRefused)

    assert "ERROR checks/sound.sh" in agent.run("task news")
    assert "block" in agent.run("task hook Stop")
    agent.exit(75)
    take_up(mender := team.puppet(2))
    mender.commit({"bad": None})
    land(mender)
    team.finish()
    assert not tries(team)


def test_a_session_that_hears_its_refusal_and_gives_up_costs_a_try(team):
    start_held(team, verified("a"), attempts=1)
    agent = team.puppet()
    agent.commit({"a": "1\n", "bad": "1\n"})
    agent.fail("task done")
    team.release_the_gate()
    agent.run("until task done; [ $? = 1 ]; do :; done")
    agent.exit(75)

    assert "a: not done after 1 tries" in team.finish(3)
    assert team.events(ev.SessionEnded)[0].outcome is ev.Outcome.FAILED


@pytest.mark.parametrize(
    ("settings", "sessions", "ending"),
    [({"attempts": 1}, 3, "1 task blocked"), ({"budget": {"no_progress": 2}}, 2, "budget.no_progress")],
)
@pytest.mark.thorough
def test_endless_refusals_come_to_an_end(team, settings, sessions, ending):
    team.configure(ALWAYS_BAD, tests=[CHECKS], files=SOUND, tasks=verified("a"), gate={"wait": "0.001s"}, **settings)

    output = team.swarm("run", status=3)

    assert ending in output and "ERROR checks/sound.sh" in output.rpartition("Unmet")[2]
    assert len(team.events(ev.HandedOver)) == len(team.state.team.sessions) == sessions


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_push_that_is_queued_when_the_run_stops_lands_in_the_next_without_a_session(team, how):
    start_held(team, verified("a"), attempts=1)
    hand_over(team.puppet())
    team.event(ev.WorkSaved)
    team.process.send_signal(how)
    team.process.wait()
    team.release_the_gate()

    assert "Achieved" in team.start().finish()
    assert len(team.state.team.sessions) == 1 and not tries(team) and not team.locks()


@pytest.mark.thorough
def test_a_role_whose_work_is_refused_after_it_has_ended_is_called_to_mend_it(team):
    team.configure(
        agents=2,
        tests=[CHECKS],
        files=SOUND,
        tasks=verified("a"),
        gate={"wait": "0.1s"},
        roles={"docs": {"every": 1}},
    )
    worker = team.start().puppet()
    worker.commit({"step": "1\n"})
    worker.run("until git push; do :; done")
    role = team.puppet(2)
    team.hold_the_gate()
    role.commit({"manual": "1\n", "bad": "1\n"})
    assert "end the session" in role.fail("git push")
    role.exit()
    team.event(ev.HandedOver, session=2)
    team.release_the_gate()

    mender = team.puppet(3)
    assert mender.role == "docs" and "ERROR checks/sound.sh" in mender.prompt
    take_up(mender)
    mender.commit({"bad": None})
    land(mender)
    assert "manual" in team.files()
