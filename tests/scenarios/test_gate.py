"""What the gate holds beyond the suite, and how it treats tests that cannot be trusted."""

import psutil
import pytest

from orchestrator.journal import events as ev
from orchestrator.sandbox.local import MARK, kill_marked
from tests.support.team import CHECKS, write

FINE = {"checks/fine.sh": "true\n"}
EVERY_OTHER_RUN = 'if [ -e "$STAGE/tick" ]; then rm "$STAGE/tick"; else touch "$STAGE/tick"; exit 1; fi\n'
# Each sandbox counts for itself, in an ignored file: two of them may run side by side.
SECOND_RUNS_FAIL = 'echo >> .runs; [ $(($(wc -l < .runs) % 2)) = 1 ] || { echo "lost the race" >&2; exit 1; }\n'


@pytest.mark.thorough
def test_a_finished_tasks_verify_holds_until_the_user_retires_it(team):
    tasks = [{"id": "first", "verify": "cat kept"}, {"id": "second", "depends_on": ["first"]}]
    first = team.configure(tasks=tasks).start().puppet()
    first.commit({"kept": "1\n"})
    first.run("task done")
    first.exit()
    second = team.puppet(2)
    second.commit({"kept": None}, "Drop\n\nRetires: @verify/first")

    assert "ERROR @verify/first: `cat kept` fails: cat: kept: No such file" in second.fail("git push")

    team.swarm("stop")
    team.finish(3)
    team.configure(retired=["@verify/*"], commit=False)
    third = team.start().puppet(3)
    third.commit({"kept": None})
    assert "Landed" in third.run("git push")
    assert "Retired: @verify/first (`retired` names them)" in team.swarm("status")


def test_a_task_opens_again_when_the_users_push_undoes_it(team):
    agent = team.configure(tasks=[{"id": "first", "verify": "cat kept"}, "second"]).start().puppet()
    agent.commit({"kept": "1\n"})
    agent.run("task done")
    team.git("pull", "-q", "swarm", "main")
    team.commit({"kept": None})
    team.git("push", "swarm")

    assert "`cat kept` fails" in team.event(ev.TaskReopened, task="first").reason
    assert not team.state.is_done("first")


def test_tests_that_the_user_retires_neither_refuse_a_push_nor_hold_the_goal_back(team):
    files = FINE | {"checks/old-red.sh": "false\n", "checks/old-green.sh": "! [ -e new ]\n"}
    tasks = [{"id": "only", "verify": "test -e new"}]
    script = "touch new; git add .; git commit -qm New; task done"
    team.configure(script, tasks=tasks, files=files, tests=[CHECKS], protected="checks", retired="checks/old-*")

    assert "1 task done, 1 test passing" in team.swarm("run")
    assert set(team.status()["tests"]["retired"]) == {"checks/old-red.sh", "checks/old-green.sh"}


def test_the_spec_and_the_runners_settings_are_refused_at_once(team):
    manifest = '[project]\nname = "a"\n'
    files = {"SPEC.md": "Do it\n", "tests/test_a.py": "", "pyproject.toml": manifest}
    agent = team.configure(files=files, protected=["tests/**"]).start().puppet()
    start = agent.run("git rev-parse HEAD").strip()

    for name, content in {
        "SPEC.md": "Do less\n",
        "tests/deep/conftest.py": "collect_ignore_glob = ['*']\n",
        "pyproject.toml": f'{manifest}[tool.pytest.ini_options]\naddopts = "-p mine"\n',
    }.items():
        agent.commit({name: content})
        assert f"Refused: {name} " in agent.fail("git push")
        agent.run(f"git reset -q --hard {start}")
    assert team.events(ev.PushQueued) == []

    agent.commit({"tests/test_b.py": "", "tools/conftest.py": "", "pyproject.toml": f'{manifest}version = "2"\n'})
    assert "Landed" in agent.run("git push")


def test_of_hidden_tests_an_agent_learns_only_how_many_failed(team):
    secrets = {
        "held/back-one.sh": "grep -q 1 value || { echo the-answer-is-1 >&2; exit 1; }\n",
        "held/back-two.sh": "grep -q 1 value\n",
        "held/back-later.sh": "test -e extra\n",
    }
    write(team.root.parent / "hidden", secrets)
    hidden = {"folder": "../hidden", "tests": [{"name": "held", "cases": "held/*.sh", "run": "sh {case}"}]}
    files = {"value": "1\n", ".gitignore": "held/\n", "checks/blind.sh": "! [ -e held ]\n"}
    agent = team.configure(tests=[CHECKS], hidden=hidden, files=files, gate={"reruns": 2}).start().puppet()
    assert agent.task == "fix-hidden"
    agent.commit({"value": "2\n"})

    heard = agent.fail("git push")
    assert "ERROR @hidden: 2 hidden tests failed" in heard
    agent.run("git reset -q --hard HEAD~")
    heard += (unfinished := agent.fail("task done"))
    assert "1 hidden test failed" in unfinished
    heard += agent.prompt + agent.run('task show; task list; cat "$HARNESS_CONFIG"; git fetch -q; git log --all -p')
    assert "back-" not in heard and "the-answer" not in heard

    agent.commit({"extra": "1\n"})
    assert "fix-hidden is done" in agent.run("task done")
    agent.exit()
    assert "4 tests passing" in team.finish()


def test_hidden_tests_that_were_ever_committed_are_refused_before_the_run(team):
    team.commit({"secret/a.sh": "true\n"})
    team.git("rm", "-rq", "--cached", "secret")
    team.configure(hidden={"folder": "secret", "tests": [CHECKS]}, files={".gitignore": "secret/\n"})

    assert "agents can read it in the history" in team.swarm("run", status=2)


def test_a_flaky_test_is_quarantined_and_shown_and_its_task_has_to_steady_it(team):
    files = FINE | {"checks/race.sh": SECOND_RUNS_FAIL, ".gitignore": ".runs\n"}
    agent = team.configure(tests=[CHECKS], tasks=["only"], files=files, gate={"reruns": 3}).start().puppet()
    agent.commit({"innocent": "1\n"})

    assert "only is done" in agent.run("task done")
    assert "Flaky: checks/race.sh: " in team.swarm("status")

    agent.exit()
    mender = team.puppet(2)
    assert "Steady the flaky test checks/race.sh" in mender.prompt and "lost the race" in mender.prompt
    assert "ERROR checks/race.sh" in mender.fail("task done")
    mender.commit({"checks/race.sh": "true\n"})
    assert "is done" in mender.run("task done")
    assert team.state.tests.quarantined == {} and team.state.tests_passing == 2


@pytest.mark.thorough
def test_a_push_that_makes_a_test_flaky_does_not_get_through_on_a_lucky_run(team):
    agent = team.configure(tests=[CHECKS], tasks=["only"], files=FINE, gate={"reruns": 2}).start().puppet()
    agent.commit({"checks/fine.sh": EVERY_OTHER_RUN})

    assert "fail some of the time" in agent.fail("git push")
    (team.stage / "tick").touch()
    assert "ERROR checks/fine.sh" in agent.fail("git push")
    assert team.events(ev.Quarantined) == team.events(ev.PushLanded) == []


def test_a_test_that_trips_over_its_own_last_run_is_not_taken_for_flaky(team, isolated):
    once = "! [ -e /tmp/mark -o -e mark -o -e bad ] && touch /tmp/mark mark\n"
    script = "touch bad; git add .; git commit -qm Bad; git push; task release"
    team.configure(script, isolated, ["only"], {"checks/once.sh": once}, tests=[CHECKS], attempts=1)
    team.swarm("run", status=3)

    assert [refusal.broken for refusal in team.events(ev.PushRefused)] == [("checks/once.sh",)]
    assert team.events(ev.Quarantined) == []


def test_a_gate_sandbox_that_is_killed_is_replaced_and_the_push_lands(team):
    agent = team.configure(tests=[CHECKS], tasks=["only"], files=FINE).start().puppet()
    agent.commit({"good": "1\n"})
    team.hold_the_gate()
    push = agent.start("git push")
    team.wait_until_testing()
    marks = (process.info["environ"] or {} for process in psutil.process_iter(["environ"]))
    (mark,) = {
        m[MARK] for m in marks if m.get(MARK, "").startswith(f"{team.project.id}/gate-") and "HARNESS_CONFIG" in m
    }
    kill_marked(mark)
    team.hold_the_gate()
    team.wait_until_testing()
    team.release_the_gate()

    assert "Landed" in push.communicate()[0]


def test_a_number_may_not_get_worse_than_its_tolerance_even_in_small_steps(team):
    ratchets = [{"name": "size", "run": "wc -c < program", "tolerance": "10%"}]
    agent = team.configure(ratchets=ratchets, files={"program": "x" * 200}).start().puppet()
    for size in (100, 108):
        agent.commit({"program": "x" * size})
        agent.run("git push")
    agent.commit({"program": "x" * 116}, "Grow\n\nRetires: @measure/size")

    assert "ERROR @measure/size: 116 is more than 10% worse than 100" in agent.fail("git push")
    assert team.status()["tests"]["measures"] == {"size": 100}


def test_a_regression_that_the_sample_missed_is_reverted_and_its_task_opens_again(team):
    slow = {"name": "slow", "cases": "slow/*.sh", "run": "sh {case}", "timeout": "2m"}
    # The sample is too thin to hold this test, so it holds up the audit and not the gate.
    waits = 'while [ -e "$STAGE/hold" ]; do touch "$STAGE/holding"; sleep 0.05; done\n'
    files = {"slow/waits.sh": waits, "slow/far.sh": "! [ -e poison ]\n", "slow/own.sh": "test -e feature\n"}
    tasks = [{"id": "bad", "tests": ["slow/own.sh"]}, {"id": "good", "verify": "test -e good"}]
    team.configure(agents=2, tests=[slow], tasks=tasks, files=files, gate={"sample": "0.01%", "reruns": 2})
    bad, good = team.start().puppets(2)
    verified = team.state.tests.verified
    team.hold_the_gate()
    assert "ERROR slow/own.sh" in bad.fail("task done")
    bad.commit({"feature": "1\n", "poison": "1\n"})
    good.commit({"good": "1\n"})
    assert "bad is done" in bad.run("task done") and "good is done" in good.run("task done")
    assert f"Last fully verified: {verified[:7]}, and 2 landings since" in team.swarm("status")
    good.exit()
    bad.exit()
    team.release_the_gate()

    again = team.puppet(3)
    revert = team.event(ev.Reverted, session=bad.session)
    assert "good" in team.files() and "poison" not in team.files()
    assert again.task == "bad" and "ERROR slow/far.sh" in again.prompt and revert.commit[:12] in again.prompt
    again.run(f"git revert --no-edit {revert.commit[:12]}")
    assert "ERROR slow/far.sh" in again.fail("task done")
    again.commit({"poison": None})
    again.run("task done")
    again.exit()
    assert "2 tasks done, 3 tests passing" in team.finish()
    assert team.upstream("diff", "--name-only", team.state.tests.verified, "main") == "feature_list.json"


def test_the_dispatcher_prefers_a_task_away_from_the_files_that_others_are_in(team):
    titles = ["Add loops to src/parser.c", "Add calls to parser.c", "Speed up the parser", "Write src/lexer.c"]
    tasks = [{"id": f"t{number}", "description": title} for number, title in enumerate(titles)]
    agent = team.configure(tasks=tasks).start().puppet()

    assert [agent.run("task claim").split()[1] for _ in range(3)] == ["t3.", "t2.", "t1."]
