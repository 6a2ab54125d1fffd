"""Tasks that start on the queued work of those that they need. The agents are scripted."""

import signal
from itertools import pairwise

import pytest

from orchestrator.journal import events as ev
from tests.support.hand_over import hand_over, land, start_held, take_up, tries
from tests.support.team import verified


def chain(*names):
    return [*verified(names[0]), *(verified(name, depends_on=[need])[0] for need, name in pairwise(names))]


def done(team):
    return [event.task for event in team.events(ev.TaskDone)]


def published(team):
    team.swarm("publish")
    commits = team.git("rev-list", "--reverse", "main..swarm-result").split()
    shown = (team.git("show", "--format=%B", "--name-only", commit).split("\n") for commit in commits)
    return [[line for line in lines if line and not line.startswith("Swarm-")] for lines in shown]


def test_a_chain_is_built_while_its_start_is_queued_and_each_task_answers_for_its_own_changes(team):
    start_held(team, chain("a", "b", "c"))
    hand_over(team.puppet(), message="Write a\n\nRetires: checks/gone.sh")
    second = team.puppet(2)
    assert "holds work on a that is still at the gate" in second.prompt
    assert "you build on a" in second.fail("task claim other")
    assert second.run("task hook Stop") == ""
    second.run("echo more >> current_tasks/b.txt && git commit -qam 'Say more' && git push && git pull -q")
    assert "lands after a" in hand_over(second, {"a": "as b has it\n"}, "Write b")
    third = team.puppet(3)
    assert third.run("git pull -q && cat a b") == "as b has it\n2\n"
    hand_over(third, message="Write c")
    team.event(ev.WorkSaved, session=3)
    team.release_the_gate()

    team.finish()
    requests = [(r.subject, r.retires, r.after) for r in team.events(ev.LandingRequested)]
    assert requests == [("Write a", ("checks/gone.sh",), ()), ("Write b", (), ("a",)), ("Write c", (), ("a", "b"))]
    assert done(team) == ["a", "b", "c"] and not team.events(ev.WorkRescued | ev.PushRefused)
    assert published(team)[:3] == [
        ["Write a", "Retires: checks/gone.sh", "a"],
        ["Write b", "a", "b"],
        ["Write c", "c"],
    ]


def test_ready_work_comes_first_and_the_setting_switches_it_off(team):
    start_held(team, [*chain("a", "b"), *verified("free")], gate={"build_on_queued": False})
    hand_over(team.puppet())
    second = team.puppet(2)
    assert second.task == "free"
    hand_over(second)
    team.event(ev.WorkSaved, session=2)
    team.release_the_gate()

    team.puppet(3)
    assert "a" in done(team) and not team.events(ev.BuiltOn)


@pytest.mark.parametrize("starts_afresh", [False, True])
def test_a_dependant_waits_for_the_mended_work_and_brings_in_nothing_of_the_refused(team, starts_afresh):
    start_held(team, chain("a", "b"), attempts=1)
    hand_over(team.puppet(), {"bad": "1\n"}, "Break it")
    hand_over(team.puppet(2), message="Write b")
    team.release_the_gate()

    mender = team.puppet(3)
    assert mender.task == "a" and not done(team)
    if not starts_afresh:
        take_up(mender)
    mender.commit({"a": "mended\n"} | ({} if starts_afresh else {"bad": None}))
    land(mender)

    team.finish()
    assert done(team) == ["a", "b"] and len(team.state.team.sessions) == 3 and not tries(team)
    assert "bad" not in team.files() and team.upstream("show", "main:a") == "mended"
    assert published(team)[1] == ["Write b", "b"]


@pytest.mark.thorough
def test_a_dependant_can_pull_work_that_was_written_anew_and_push_in_steps(team):
    start_held(team, chain("a", "b"), agents=2)
    hand_over(team.puppet(), {"bad": "1\n"})
    dependant = team.puppet(2)
    team.release_the_gate()
    mender = team.puppet(3)
    dependant.run("git pull -q")
    mender.commit({"a": "anew\n"})
    land(mender)

    assert "CONFLICT (add/add): Merge conflict in a" in dependant.fail("git pull")
    team.hold_the_gate()
    dependant.commit({"a": "anew, and more\n", "b": "first\n", "draft": "1\n"})
    dependant.fail("git push")
    hand_over(dependant, {"draft": None})
    team.release_the_gate()

    team.finish()
    assert team.upstream("show", "main:a", "main:b") == "anew, and more\n2"
    assert not {"bad", "draft"} & set(team.files())


@pytest.mark.thorough
def test_the_mender_of_a_dependant_gets_its_work_and_not_what_that_was_built_on(team):
    start_held(team, chain("a", "b"), attempts=1)
    hand_over(team.puppet(), {"bad-a": "1\n"})
    hand_over(team.puppet(2), {"bad-b": "1\n"})
    team.release_the_gate()
    (anew := team.puppet(3)).commit({"a": "anew\n"})
    land(anew)

    take_up(mender := team.puppet(4))
    assert mender.run("cat a b; ls bad* current_tasks/*.txt") == "anew\n2\nbad-b\ncurrent_tasks/b.txt\n"
    mender.commit({"bad-b": None})
    land(mender)
    team.finish()
    assert not tries(team)


@pytest.mark.parametrize("conflict", [False, True])
@pytest.mark.thorough
def test_a_task_starts_on_several_pushes_unless_they_conflict(team, conflict):
    start_held(team, [*verified("a", "b"), *verified("c", depends_on=["a", "b"])])
    hand_over(team.puppet(), {"shared": "a\n"})
    second = team.puppet(2)
    if conflict:  # it is told at once, and pushes again all the same
        second.commit({"shared": "b\n"})
        second.fail("task done")
    hand_over(second)
    team.event(ev.WorkSaved, session=2)
    if conflict:
        team.release_the_gate()
        assert team.puppet(3).task == "b"
    else:
        assert team.puppet(3).run("cat a b shared") == "1\n2\na\n"


@pytest.mark.parametrize(
    ("fate", "cause"),
    [("task release --blocked -m no", "is blocked"), ("task ask why", "waits for the user"), ("", "no more sessions")],
)
@pytest.mark.thorough
def test_dependants_that_cannot_land_are_withdrawn_with_their_work_saved(team, fate, cause):
    start_held(team, chain("a", "b", "c"), budget={"sessions": 9 if fate else 3})
    hand_over(team.puppet(), {"bad": "1\n"})
    hand_over(team.puppet(2))
    hand_over(team.puppet(3))
    team.release_the_gate()
    if fate:
        (mender := team.puppet(4)).run(fate)
        mender.exit()

    team.event(ev.Released, task="c")
    assert cause in team.event(ev.PushRefused, session=3).message
    assert "c" in team.files("refs/rescue/agent-01/3") and not tries(team)
    if "ask" not in fate:
        team.finish(3)


@pytest.mark.thorough
def test_a_dependant_that_goes_on_asking_makes_room_for_the_mender(team):
    start_held(team, chain("a", "b"), agent={"linger": "0.5s"})
    hand_over(team.puppet(), {"bad": "1\n"})
    (dependant := team.puppet(2)).commit({"b": "1\n"})
    dependant.fail("task done")
    team.release_the_gate()

    take_up(mender := team.puppet(3))
    mender.commit({"bad": None})
    land(mender)
    team.finish()
    assert done(team) == ["a", "b"]


@pytest.mark.thorough
def test_a_session_that_fails_on_queued_work_costs_no_try_and_the_next_waits_for_the_landing(team):
    start_held(team, chain("a", "b"), attempts=1)
    hand_over(team.puppet())
    (first := team.puppet(2)).commit({"half": "1\n"})
    first.exit(1)
    team.event(ev.Released, task="b")
    team.release_the_gate()

    take_up(second := team.puppet(3))
    assert done(team) == ["a"]
    second.commit({"b": "1\n"})
    land(second)
    team.finish()
    assert "half" in team.files() and not tries(team)


def test_a_queued_chain_lands_in_the_next_run(team):
    start_held(team, chain("a", "b"))
    hand_over(team.puppet())
    hand_over(team.puppet(2))
    team.event(ev.WorkSaved, session=2)
    team.process.send_signal(signal.SIGKILL)
    team.process.wait()
    team.release_the_gate()

    team.start().finish()
    assert done(team) == ["a", "b"] and len(team.state.team.sessions) == 2
