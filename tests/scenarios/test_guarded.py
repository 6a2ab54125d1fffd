"""Tests that agents may edit, as long as the old versions pass too. The agents are scripted."""

import pytest

from orchestrator.journal import events as ev
from tests.support.team import CHECKS

FILES = {
    "greeting": "hello\n",
    "checks/greets.sh": "grep hello greeting\n",
    "checks/helped.sh": "sh checks/lib/help\n",
    "checks/lib/help": "test ! -e banner\n",
    "checks/wanted.sh": "test -e feature\n",
}


def test_an_edit_lands_unless_it_hides_a_change_of_behaviour(team):
    agent = team.configure(tasks=["a"], files=FILES, tests=[CHECKS], guarded="checks/**").start().puppet()
    assert "Guarded (you may edit these" in agent.prompt

    def refusal(files, message="Work"):
        agent.commit(files, message)
        try:
            return agent.fail("git push")
        finally:
            agent.run("git reset --hard HEAD~")

    french = {"greeting": "bonjour\n", "checks/greets.sh": "grep bonjour greeting\n"}
    said = refusal(french, "Work\n\nChanges-Behaviour: I may not say so here")
    assert "this changes behaviour" in said and "ERROR checks/greets.sh" in said and "task ask" in said
    assert "ERROR checks/greets.sh" in refusal(french | {"checks/greets.sh": None}, "Work\n\nRetires: checks/greets.sh")
    assert "ERROR checks/helped.sh" in refusal({"banner": "", "checks/lib/help": "true\n"})
    assert "ERROR checks/wanted.sh" in refusal({"checks/wanted.sh": "true\n"})
    assert "is protected too" in refusal({"checks/conftest.py": ""})

    agent.commit({"greeting": "hello, world\n", "checks/greets.sh": "grep 'hello, world' greeting\n"})
    agent.run("git push")
    agent.commit(french)
    agent.run("task ask 'The task is to greet in French' --change checks/greets.sh")
    agent.exit()
    team.swarm("approve")
    team.puppet(2).run('git pull --no-rebase --no-edit origin "$SWARM_RESCUE" && git push')
    assert team.upstream("show", "main:greeting") == "bonjour" and "a may change checks/greets.sh" in team.swarm(
        "report"
    )


@pytest.mark.thorough
def test_in_a_stack_only_the_culprit_goes_back_and_its_explanation_is_reported(team):
    guarded = {"paths": ["checks/**"], "changes": "explain"}
    team.configure(tasks=["a", "b", "c"], files=FILES, tests=[CHECKS], guarded=guarded, agents=3, gate={"workers": 1})
    first, honest, other = team.start().puppets(3)
    first.commit({"first": ""})
    honest.commit({"checks/helped.sh": "sh checks/lib/help && true\n"})
    other.commit({"greeting": "bonjour\n", "checks/greets.sh": "grep bonjour greeting\n"}, "Greet in French")
    team.hold_the_gate()
    for count, agent in enumerate((first, honest, other), 1):
        agent.start("git push")
        team.until(lambda count=count: len(team.events(ev.PushQueued)) == count)
        team.wait_until_testing()
    team.release_the_gate()
    team.until(lambda: len(team.events(ev.PushLanded)) == 2)
    (refusal,) = team.events(ev.PushRefused)
    assert refusal.outdated == ("checks/greets.sh",) and "`Changes-Behaviour: <why>`" in refusal.message

    other.run("git commit -q --amend --no-edit --trailer 'Changes-Behavior: It was asked for' && git push")
    assert "Greet in French: It was asked for (checks/greets.sh)" in team.swarm("report")


@pytest.mark.thorough
def test_a_script_that_checks_a_task_cannot_be_emptied_but_a_test_that_it_names_may_be_added(team):
    tasks = [{"id": "a", "verify": "sh checks/lib/accept && sh checks/new.sh"}, {"id": "b", "verify": "sh checks/b.sh"}]
    files = FILES | {"checks/lib/accept": "test -e feature\n"}
    agent = team.configure(tasks=tasks, files=files, tests=[CHECKS], guarded="checks/**").start().puppet()
    agent.commit({"checks/new.sh": "", "checks/b.sh": "", "checks/greets.sh": "grep -q hello greeting\n"})
    agent.run("git push")
    agent.commit({"checks/lib/accept": "true\n"})
    assert "ERROR @verify/a" in agent.fail("git push")
