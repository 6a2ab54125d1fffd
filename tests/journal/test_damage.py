"""A damaged journal gets a sentence, a damaged cache is rebuilt, and neither loses landed work."""

import sqlite3
from contextlib import closing

import pytest

from orchestrator.errors import SwarmError
from orchestrator.journal import events as ev
from orchestrator.journal.store import Journal, read_rows, read_state
from tests.support.team import WORK, verified


def test_every_cut_and_every_blank_stretch_is_refused_or_harmless(tmp_path):
    with closing(Journal(path := tmp_path / "journal.db")) as journal:
        journal.record(*(ev.BranchMoved(f"{number:040}") for number in range(200)))
    whole, rows = path.read_bytes(), list(read_rows(path, 0))

    for size in range(1, len(whole), 256):
        for end in (size, size - 1 or 1):
            path.write_bytes(whole[:end])
            with pytest.raises(SwarmError, match=r"cannot be read: .* Restore it, or move"):
                read_state(path)
    refused = 0
    for start in range(256, len(whole), 256):
        path.write_bytes(whole[:start] + bytes(256) + whole[start + 256 :])
        try:
            assert list(read_rows(path, 0)) == rows
        except SwarmError:
            refused += 1
    assert refused > 50


def test_each_command_names_the_damage_and_the_remedy_keeps_the_work(team):
    team.configure(f"task note Hello; {WORK}", tasks=verified("a")).swarm("run")
    status, journal = team.swarm("status"), team.project.journal

    for damage in (lambda content: content[:-40], lambda content: content[:4096] + b"\xff" * len(content[4096:])):
        for cache in (team.project.index, team.project.last_status(False)):
            cache.write_bytes(damage(cache.read_bytes()))
        team.project.address_file.write_text('{"pid"')
        assert team.swarm("status") == status and "Hello" in team.swarm("search", "hello")

    journal.write_bytes(journal.read_bytes()[:-1000])
    for command in ("status", "run", "publish", "report", "events", "logs", "search x", "steer x", "clean --all"):
        assert "cut short. Restore it, or move" in team.swarm(*command.split(), status=1)

    journal.unlink()
    assert "only in .swarm/" in team.swarm("clean", "--all", status=2)
    team.swarm("publish")
    assert team.git("show", "swarm-result:a") == "1"


def test_a_journal_that_has_lost_its_end_catches_up_with_the_branch(team):
    team.configure(WORK, tasks=verified("a", "b"), budget={"sessions": 1}).swarm("run", status=3)
    team.commit({"mistake": "1\n"})
    team.git("push", "swarm", "main")
    with closing(sqlite3.connect(team.project.journal)) as database, database:
        database.execute("DELETE FROM events WHERE id >= (SELECT min(id) FROM events WHERE kind = 'PushQueued')")

    assert "the journal was behind" in team.swarm("publish") and team.git("show", "swarm-result:a") == "1"
    team.git("reset", "--hard", "HEAD~")
    team.configure(WORK).swarm("run")
    assert {"a", "b"} <= set(team.files()) and "mistake" not in team.files()


def test_unsaved_work_is_rescued_though_the_journal_has_lost_its_session(team):
    script = f'[ -e "$STAGE/again" ] || {{ echo precious > unsaved; echo ready; exec sleep 300; }}; {WORK}'
    team.configure(script, tasks=verified("a")).start().until(lambda: "ready" in team.logs())
    team.process.kill()
    team.process.wait()
    for file in team.project.state.glob("journal.db*"):
        file.unlink()
    (team.stage / "again").touch()

    assert "may hold unsaved work" in team.swarm("clean", status=2)
    team.swarm("run")
    assert team.upstream("show", "refs/rescue/agent-01/1:unsaved") == "precious" and "a" in team.files()
    assert "refs/rescue/agent-01/1" in team.swarm("status") and team.events(ev.JournalCaughtUp)
    for command in ("report", "logs", "search precious", "clean"):
        team.swarm(*command.split())
