"""One task has one holder, however it is claimed."""

import os
import signal

from orchestrator.journal.events import Claimed, Outcome, Released, SessionEnded


def claim_by_hand(agent, name, text="mine\n"):
    agent.commit({f"current_tasks/{name}.txt": text}, f"Claim {name}")


def test_sixteen_identical_claims_by_plain_git_have_one_winner(team):
    agents = team.configure(agents=16).start().puppets(16)
    for agent in agents:
        claim_by_hand(agent, "parser")

    pushes = [agent.start("git push origin main") for agent in agents]
    answers = [(push.communicate()[0], push.returncode) for push in pushes]

    (winner,) = [agent for agent, (_, status) in zip(agents, answers, strict=True) if status == 0]
    assert all(f"parser is held by {winner.name}" in answer for answer, status in answers if status)
    assert [claim.session for claim in team.events(Claimed)] == [winner.session]
    assert team.upstream("show", "main:current_tasks/parser.txt") == "mine"


def test_a_loser_is_not_told_that_it_won_after_a_rebase_drops_its_claim(team):
    winner, loser = team.configure(agents=2).start().puppets(2)
    claim_by_hand(winner, "parser")
    claim_by_hand(loser, "parser")
    winner.run("git push")
    loser.fail("git push")

    assert f"held by {winner.name}" in loser.fail("git push")
    assert f"held by {winner.name}" in loser.fail("git pull -q --rebase && git push")


def test_two_spellings_are_one_task_and_a_claim_on_a_finished_task_is_refused(team):
    first, second, late = team.configure(agents=3).start().puppets(3)
    claim_by_hand(first, "Parse-If")
    first.run("git push")

    claim_by_hand(second, "parse_if")
    assert f"Parse-If is held by {first.name}" in second.fail("git push")

    first.commit({"if.py": "pass\n", "current_tasks/Parse-If.txt": None})
    assert "Parse-If is done" in first.run("git push")
    claim_by_hand(late, "parse if")
    assert "Parse-If is already done" in late.fail("git push")
    assert team.locks() == []


def test_a_refused_claim_says_how_to_drop_it_and_spoils_no_later_push(team):
    winner, tidy, untidy = team.configure(agents=3).start().puppets(3)
    winner.run("task claim lexer")
    for loser in (tidy, untidy):
        claim_by_hand(loser, "lexer")
        remedy = loser.fail("git push").split("`")[1]
    tidy.run(remedy)
    assert "Claimed by" in tidy.run("cat current_tasks/lexer.txt")

    claim_by_hand(untidy, "parser")
    assert "Claimed parser" in untidy.run("git push")
    untidy.commit({"parser.py": "pass\n"})
    assert "parser is done" in untidy.run("task done")
    assert team.locks() == ["current_tasks/lexer.txt"]
    assert winner.name in team.upstream("show", "main:current_tasks/lexer.txt")


def test_another_agents_lock_can_be_neither_removed_nor_edited(team):
    holder, other = team.configure(agents=2).start().puppets(2)
    holder.run("task claim lexer")
    other.run("git pull -q")

    for content in ("now mine\n", None):
        other.commit({"current_tasks/lexer.txt": content, "work.py": "pass\n"})
        refusal = other.fail("git push")
        assert f"current_tasks/lexer.txt belongs to {holder.name}" in refusal
    assert "you do not hold lexer" in other.fail("task done lexer") + other.fail("task release lexer")

    other.run(f"{refusal.split('`')[1]} && git commit -qm 'Put the lock back' && git push")
    assert team.locks() == ["current_tasks/lexer.txt"]
    holder.commit({"current_tasks/lexer.txt": "half way\n"})
    holder.run("git push")
    assert team.upstream("show", "main:current_tasks/lexer.txt") == "half way"


def test_a_killed_holders_task_goes_to_the_next_session(team, isolated):
    script = '[ "$SWARM_SESSION" = 1 ] && kill -9 $$; task done'
    team.configure(script, isolated, tasks=[{"id": "only", "verify": "true"}]).start().finish()

    assert [end.outcome for end in team.events(SessionEnded)] == [Outcome.KILLED, Outcome.FINISHED]
    assert [claim.session for claim in team.events(Claimed)] == [1, 2]
    assert team.locks() == []


def test_a_frozen_agent_cannot_land_after_its_task_was_reassigned(team, tmp_path):
    frozen = team.configure(tasks=["only"], sandbox={"frozen_after": "5s"}).start().puppet()
    late = frozen.commit({"late.py": "pass\n", "current_tasks/only.txt": None})
    frozen.run(f"git clone -q . '{tmp_path}/thawed' && git reset -q --hard origin/main")
    os.killpg(os.getpgid(int(frozen.environment["SWARM_LOOP"])), signal.SIGSTOP)

    assert team.event(SessionEnded, session=1).outcome is Outcome.FROZEN
    team.event(Released, task="only")
    successor = team.puppet(2)
    assert successor.task == "only"

    # Its sandbox is gone, so the old token and commit are brought to the door from outside.
    token = frozen.environment["SWARM_TOKEN"]
    as_frozen = f"cd '{tmp_path}/thawed' && HOME=/ git -c 'http.extraHeader=Authorization: Bearer {token}'"
    assert "your session has ended" in successor.fail(f"{as_frozen} push $SWARM_DOOR/git HEAD:refs/for/main")
    assert "may not use" in successor.fail(f"{as_frozen} fetch $SWARM_DOOR/git")
    assert "may not use" in successor.fail(f"SWARM_TOKEN={token} task claim other")
    assert "late.py" not in team.files()
    assert late in team.upstream("rev-list", "refs/rescue/agent-01/1")
    assert team.state.backlog.claims["only"].session == 2


def test_a_task_waits_for_its_dependencies_and_idle_agents_start_no_session(team):
    tasks = [{"id": "second", "depends_on": ["first"], "verify": "true"}, {"id": "first", "verify": "true"}]
    agent = team.configure(agents=8, tasks=tasks).start().puppet()

    assert agent.task == "first"
    assert "second waits for first" in agent.fail("task claim second")
    assert team.status()["tasks"] == {
        "open": 1,
        "claimed": 1,
        "done": 0,
        "blocked": 0,
        "unverified": 0,
        "unreviewed": 0,
    }
    agent.run("task done")
    agent.exit()
    last = team.puppet(2)
    last.run("task done")
    last.exit()
    team.finish()
    assert team.status()["spend"]["sessions"] == 2


def test_an_id_full_of_shell_and_path_syntax_stays_text(team):
    hostile = "../-x $(touch pwned) 'a' \"b\" 植物/*"
    agent = team.configure(tasks=[{"id": hostile, "verify": "true"}]).start().puppet()

    assert agent.task == hostile
    assert len(team.locks()) == 1
    assert "is done" in agent.run("task done")
    assert not list(team.root.parent.rglob("pwned"))


def test_a_lock_whose_name_could_not_be_kept_is_refused(team):
    agent = team.configure().start().puppet()

    for name in ("$(printf 'caf\\351')", "a" + "-" * 240):
        push = f'git reset -q --hard origin/main; mkdir -p current_tasks; echo x > "current_tasks/{name}.txt"'
        assert "must be printable UTF-8" in agent.fail(f"{push}; git add .; git commit -qm Claim; git push")
