"""Conflicts: those that the gate resolves, and those that go back. The agents are scripted."""

import json
import os
import re
import shutil

import pytest

from orchestrator.journal import events as ev
from tests.support.hand_over import hand_over, land, start_held, take_up
from tests.support.team import CHECKS, shell, verified, write


def pull_as_told(agent, refusal):
    return agent.fail(re.search("`(git pull[^`]*)`", refusal)[1])


@pytest.mark.thorough
def test_lines_added_side_by_side_land_together_and_are_published_without_markers(team):
    start_held(team, verified("a", "b", "c", "d"), files={"NEWS": "# News\n"}, agents=4)
    for agent in team.puppets(4):
        hand_over(agent, {"NEWS": f"# News\n- {agent.task}\n"})
    team.release_the_gate()
    team.finish()

    assert not team.events(ev.PushRefused) and "conflicts resolved in NEWS" in team.output
    team.swarm("publish")
    commits = team.git("rev-list", "--reverse", "main..swarm-result", "--", "NEWS").split()
    assert [team.git("show", f"{commit}:NEWS").split("\n- ")[1:] for commit in commits] == [
        list("abcd"[:count]) for count in (1, 2, 3, 4)
    ]
    assert "The gate resolved 3, and 0 went back" in team.swarm("report")


def test_a_conflict_with_the_branch_is_refused_before_it_queues_and_its_time_is_counted(team):
    team.configure(tasks=verified("a", "b"), files={"value": "0\n"}, agents=2).start()
    first, second = team.puppets(2)
    first.commit({"value": "1\n"})
    first.finish()
    second.commit({"value": "2\n", "b": ""})
    refusal = second.fail("task done")
    assert "CONFLICT value" in refusal
    assert [push.session for push in team.events(ev.PushQueued)] == [1]
    pull_as_told(second, refusal)
    second.commit({"value": "3\n"})
    land(second)
    team.finish()

    found = json.loads(team.swarm("report", "--json"))["conflicts"]
    assert (found["sent_back"], found["files"]) == (1, {"value": 1}) and found["seconds"] > 0


@pytest.mark.parametrize("is_sound", [True, False])
def test_a_conflict_with_the_queue_is_resolved_at_once_and_brings_in_nothing_that_is_refused(team, is_sound):
    start_held(team, verified("a", "b"), files={"value": "0\n"}, agents=2)
    first, second = team.puppets(2)
    hand_over(first, {"value": "1\n"} | ({} if is_sound else {"bad": ""}))
    second.commit({"value": "2\n"})
    refusal = second.fail("task done")
    assert "with the queued work of agent-0" in refusal
    pull_as_told(second, refusal)
    assert "lands after a" in hand_over(second, {"value": "3\n"})
    team.release_the_gate()
    if not is_sound:
        take_up(mender := team.puppet(3))
        assert mender.task == "a" and not team.events(ev.PushLanded)
        mender.commit({"bad": None})
        land(mender)
    team.finish()
    assert [done.task for done in team.events(ev.TaskDone)] == ["a", "b"]
    assert team.upstream("show", "main:value") == "3" and "bad" not in team.files()


@pytest.mark.thorough
def test_a_script_that_only_pushes_again_is_queued_with_a_warning(team):
    start_held(team, verified("a", "b"), files={"value": "0\n"}, agents=2)
    first, second = team.puppets(2)
    hand_over(first, {"value": "1\n"})
    second.commit({"value": "2\n"})
    assert "CONFLICT value" in second.fail("task done")
    said = hand_over(second)
    assert "in value, and comes back if that lands" in said and "lands after" not in said
    team.release_the_gate()
    assert "CONFLICT value" in team.puppet(3).prompt


@pytest.mark.thorough
def test_lines_of_queued_work_land_once_though_its_dependant_has_resolved_them_in_another_order(team):
    start_held(team, [*verified("a"), *verified("b", depends_on=["a"])], files={"list": "top\n"})
    hand_over(team.puppet(), {"list": "top\na\n"})
    second = team.puppet(2)
    team.commit({"list": "top\nuser\n"})
    team.git("push", "swarm", "main")
    second.fail("git pull -q")
    hand_over(second, {"list": "top\na\nuser\n"})
    team.release_the_gate()
    team.finish()
    assert sorted(team.upstream("show", "main:list").split()) == ["a", "top", "user"]


@pytest.mark.thorough
def test_after_its_rival_is_blocked_a_task_is_told_how_to_take_back_only_its_own_work(team):
    start_held(team, verified("a", "b"), files={"value": "0\n"}, agents=2)
    first, second = team.puppets(2)
    hand_over(first, {"value": "1\n", "bad": ""})
    second.commit({"value": "2\n", "b": ""})
    pull_as_told(second, second.fail("task done"))
    second.commit({"value": "1\n"})
    hand_over(second)
    team.release_the_gate()
    team.puppet(3).run("task release --blocked -m 'It cannot be done'")

    last = team.puppet(4)
    last.run(re.search("Take only its own: `([^`]*)`", last.prompt)[1])
    assert last.run("git status --porcelain") == "A  b\n"


@pytest.mark.thorough
def test_other_pushes_land_while_a_sandbox_resolves_a_conflict(team):
    slow = 'until [ -e "$STAGE/go" ]; do sleep 0.1; done; echo 3 > lock'
    start_held(team, verified("a", "b", "c"), files={"lock": "0\n"}, agents=3, merge={"regenerate": {"lock": slow}})
    first, second, third = team.puppets(3)
    hand_over(first, {"lock": "1\n"})
    hand_over(second, {"lock": "2\n"})
    hand_over(third)
    team.release_the_gate()
    team.event(ev.TaskDone, task="c")
    (team.stage / "go").touch()
    team.finish()
    assert team.upstream("show", "main:lock") == "3" and not team.events(ev.PushRefused)


def two_pushes(team, files, ours, theirs, **settings):
    """What the second is told, once the first has landed."""
    team.configure(tasks=verified("a", "b"), files=files, agents=2, **settings).start()
    first, second = team.puppets(2)
    first.commit(ours)
    first.finish()
    second.commit(theirs | {"b": ""})
    return second.run("task done; true")


@pytest.mark.parametrize(
    ("driver", "result"),
    [("sort -u -o %A %A %B", "1\n2"), ("false", None), ("echo '<<<<<<< ours' > %A", None)],
)
@pytest.mark.thorough
def test_a_driver_that_the_set_up_defines_runs_in_a_sandbox(team, driver, result):
    files = {".gitattributes": "*.set merge=sorted\n", "-a b.set": "0\n", "NEWS": ""}
    sandbox = {"setup": f'git config merge.sorted.driver "{driver}"'}
    ours, theirs = ({"-a b.set": f"{n}\n", "NEWS": f"{n}\n"} for n in (2, 1))
    said = two_pushes(team, files, ours, theirs, sandbox=sandbox)
    assert ("conflict in -a b.set by its merge driver" if result else "CONFLICT -a b.set") in said
    assert team.upstream("show", "main:-a b.set") == (result or "2")
    assert team.upstream("show", "main:NEWS") == ("2\n1" if result else "2")


@pytest.mark.parametrize(("command", "lands"), [("cksum < needs > lock", True), ("true", False), ("false", False)])
@pytest.mark.thorough
def test_a_generated_file_is_made_again_from_the_merged_sources(team, command, lands):
    ours, theirs = ({"app/needs": f"base\n{name}\n", "app/lock": f"{name}\n"} for name in ("one", "two"))
    files = {"app/needs": "base\n", "app/lock": "base\n"}
    said = two_pushes(team, files, ours, theirs, merge={"regenerate": {"lock": command}})
    assert ("conflict in app/lock by regenerating it" if lands else "CONFLICT app/lock") in said
    assert team.upstream("show", "main:app/lock").endswith(" 13" if lands else "one")


def test_in_a_real_sandbox_agents_check_their_work_and_a_lock_file_is_regenerated(team, isolated):
    script = """
        task check && exit 1
        until task list | grep -q '^0 open'; do sleep 0.1; done
        echo $SWARM_TASK >> needs; cksum < needs > lock; touch $SWARM_TASK
        task check && git add . && git commit -qm Work && task done -m Noted
    """
    files = {
        "needs": "base\n",
        "lock": "0\n",
        "checks/lock.sh": "[ $(cksum < needs | tr -d ' ') = $(tr -d ' ' < lock) ]",
    }
    tasks = [{"id": name, "verify": f"test -e {name}", "tests": ["checks/lock.sh"]} for name in "ab"]
    merge = {"regenerate": {"lock": "cksum < needs > lock"}}
    output = team.configure(script, isolated, tasks, files, tests=[CHECKS], agents=2, merge=merge).swarm("run")
    assert "conflicts resolved in needs, lock" in output and "2 sessions" in output


@pytest.mark.thorough
@pytest.mark.skipif(not shutil.which("cargo"), reason="cargo is not installed")
def test_cargos_lock_file_needs_no_setting(team, tmp_path):
    def package(name, *needs):
        manifest = f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2021"\n\n[dependencies]\n'
        return manifest + "".join(f'{need} = {{ path = "{need}" }}\n' for need in needs)

    def with_lock(*needs):
        write(tmp_path / "crate", libraries | {"Cargo.toml": package("app", *needs)})
        shell("cargo generate-lockfile --offline", tmp_path / "crate", None)
        return {name: (tmp_path / "crate" / name).read_text() for name in ("Cargo.toml", "Cargo.lock")}

    libraries = {"src/lib.rs": ""} | {f"{name}/src/lib.rs": "" for name in ("one", "two")}
    libraries |= {f"{name}/Cargo.toml": package(name) for name in ("one", "two")}
    rustup = {
        "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", os.path.expanduser("~/.rustup")),
        "CARGO_NET_OFFLINE": "true",
    }
    sandbox = {"env": {"STAGE": str(team.stage), **rustup}}
    said = two_pushes(team, libraries | with_lock(), with_lock("one"), with_lock("two"), sandbox=sandbox)
    assert "conflict in Cargo.lock by regenerating it" in said
    assert team.upstream("show", "main:Cargo.lock") == with_lock("one", "two")["Cargo.lock"].strip()


@pytest.mark.skipif(not shutil.which("mergiraf"), reason="mergiraf is not installed")
@pytest.mark.thorough
def test_mergiraf_resolves_what_lines_cannot(team):
    base, ours, theirs = ({"a b.json": f'{{\n  "name": "x"{more}\n}}\n'} for more in ("", ',\n  "a": 1', ',\n  "b": 2'))
    assert "by a syntax-aware merge" in two_pushes(team, base, ours, theirs)
    assert json.loads(team.upstream("show", "main:a b.json")) == {"name": "x", "a": 1, "b": 2}


@pytest.mark.thorough
def test_a_file_that_keeps_conflicting_gets_one_agent_at_a_time_and_a_task_is_offered(team):
    later = [*verified("near", description="Change value.txt", priority=1), *verified("far", priority=2)]
    team.configure(tasks=[*verified("a", "b", priority=0), *later], files={"value.txt": "0\n"}, agents=2).start()
    first, second = team.puppets(2)
    first.commit({"value.txt": "1\n", "a": ""})
    first.run("task done")
    for value in "234":
        second.commit({"value.txt": f"{value}\n"})
        second.fail("task done")
    team.event(ev.Editing, session=2)
    first.exit()

    third = team.puppet(3)
    assert third.task == "far" and "Edits keep conflicting in value.txt" in third.prompt
    (advice,) = [line for line in json.loads(team.swarm("report", "--json"))["advice"] if "conflicted 3 times" in line]
    assert json.loads(advice.partition("task: ")[2])["description"].startswith("Split value.txt")
