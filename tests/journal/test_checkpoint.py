"""A long journal opens from a stored copy of its state, which is never trusted over the journal."""

import os
import pickle
import zlib
from contextlib import closing

import pytest

from orchestrator.journal import checkpoint, store
from orchestrator.journal import events as ev
from orchestrator.journal.store import Journal, read_state
from tests.support.team import WORK, verified


@pytest.fixture(autouse=True)
def often(monkeypatch):
    monkeypatch.setattr(checkpoint, "EVERY", 10)


def test_a_checkpoint_gives_the_same_state_and_only_later_events_are_replayed(team, monkeypatch):
    team.configure(
        f"task note Hello; {WORK}", tasks=verified("a"), evaluator={"command": "task verdict PASS -m Seen"}
    ).swarm("run")
    replayed, applied = read_state(team.project.journal), []
    monkeypatch.setattr(store, "apply", lambda *arguments: applied.append(arguments))

    assert read_state(team.project.journal) == replayed and applied == []


class Planted:
    def __init__(self, folder):
        self._folder = folder

    def __reduce__(self):
        return os.mkdir, (self._folder,)


def test_a_checkpoint_that_is_another_journals_damaged_or_planted_is_ignored(tmp_path):
    for name in ("ours", "theirs"):
        with closing(Journal(tmp_path / name)) as journal:
            journal.record(*[ev.BranchMoved(name)] * 10)
    stored = (tmp_path / "theirs-state").read_bytes()
    version = stored.partition(b"\n")[0] + b"\n"
    planted = pickle.dumps(Planted(str(tmp_path / "ran")))
    flipped = (tmp_path / "ours-state").read_bytes().replace(b"ours", b"oars")

    for content in (stored, stored[:-20], version + b"%d\n" % zlib.crc32(planted) + planted, flipped):
        (tmp_path / "ours-state").write_bytes(content)
        assert read_state(tmp_path / "ours").git.tip == "ours" and not (tmp_path / "ran").exists()
