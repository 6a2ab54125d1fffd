"""What keeps one supervisor going under a thousand agents. How fast it goes is for benchmarks/thousand.py."""

import asyncio
import resource
import tempfile
from contextlib import asynccontextmanager, closing
from pathlib import Path

import aiohttp
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.door import server
from orchestrator.door.tokens import Permissions, TokenRegistry
from orchestrator.journal import events as ev
from orchestrator.journal.store import Journal
from orchestrator.rules import affinity
from orchestrator.rules.schedule import ranks
from orchestrator.supervisor.run_spec import StartingPoint
from orchestrator.supervisor.upstream_setup import open_upstream
from orchestrator.tasks import Task
from orchestrator.upstream.writer import MOVES_BETWEEN_REPACKS
from tests.support.states import state_after

paths = st.lists(st.sampled_from(["aa", "bb"]), min_size=1, max_size=3).map(lambda parts: "/".join(parts) + ".rs")


def claimed(task):
    return ev.Claimed(task.id, 1, f"{task.id}.txt", "")


def holding(held, others):
    return state_after(ev.TasksListed((*held, *others)), ev.SessionStarted(1, "a", None, "", ""), *map(claimed, held))


@given(paths, paths)
def test_two_paths_are_one_file_when_either_ends_in_the_other(one, other):
    task = Task("next", "Next", other)
    crowding = affinity.Crowding(holding([Task("held", "Held", one)], [task]))

    is_same = f"/{one}".endswith(f"/{other}") or f"/{other}".endswith(f"/{one}")
    assert crowding.overlap(task) == affinity.SAME_FILE * is_same


@given(st.lists(st.tuples(paths, st.sampled_from([1, 2])), min_size=1, max_size=9))
def test_agents_that_wait_together_get_the_tasks_that_they_would_get_one_by_one(drawn):
    held, *tasks = [Task(f"t{n}", f"Edit {path}", priority=priority) for n, (path, priority) in enumerate(drawn)]
    state = holding([held], tasks)
    order = ranks({task.id: task for task in tasks})
    ready, taken = [state.backlog.tasks[name] for name in order], []
    while near := [task for task in ready if task.id not in taken][:3]:
        best = [task for task in near if task.priority == near[0].priority]
        taken.append(min(best, key=affinity.Crowding(state, taken).overlap).id)

    assert [task.id for task in affinity.in_turn(state, iter(ready), order, 3)] == taken


def test_a_held_task_is_looked_at_once_however_many_agents_wait(monkeypatch):
    held, *tasks = [Task(f"t{n}", f"Edit file{n}.rs") for n in range(100)]
    state, seen, files = holding([held], tasks), [], affinity._files
    monkeypatch.setattr(affinity, "_files", lambda state, task: seen.append(task) or files(state, task))

    assert list(affinity.in_turn(state, iter(tasks), ranks(state.backlog.tasks), 16)) == tasks
    assert seen.count(held) == 1


class HeldFetches:
    """In git's place: each fetch goes on until the test ends it."""

    def __init__(self):
        self.begun, self.passes, self.requests = asyncio.Queue(), TokenRegistry(), []

    async def upload(self, request, has):
        self.begun.put_nowait((request.query["name"], end := asyncio.Event()))
        await end.wait()
        return web.Response()

    async def fetch(self, name, **permissions):
        """Returns once the door has the request."""
        arrived = asyncio.Event()
        token = self.passes.issue(Permissions(fetch=True, on_use=arrived.set, **permissions))
        request = self.client.post(f"http://door/git/git-upload-pack?name={name}", headers={"x-api-key": token})
        self.requests.append(asyncio.ensure_future(request))
        await arrived.wait()


@asynccontextmanager
async def door_on_one_core(monkeypatch, fetch_seconds=600):
    monkeypatch.setattr(server.os, "cpu_count", lambda: 1)
    monkeypatch.setattr(server, "FETCH_SECONDS", fetch_seconds)
    git = HeldFetches()
    with tempfile.TemporaryDirectory() as folder:
        async with (
            asyncio.timeout(60),
            server.Door(git.passes, git, None, None).open(Path(folder, "door")),
            aiohttp.ClientSession(connector=aiohttp.UnixConnector(f"{folder}/door")) as git.client,
        ):
            yield git
            for request in git.requests:
                request.cancel()


def test_agents_fetch_two_to_a_core_and_the_gate_goes_past_them(monkeypatch):
    async def story():
        async with door_on_one_core(monkeypatch) as git:
            for name in ("first", "second", "third"):
                await git.fetch(name)
            await git.fetch("gate", goes_first=True)
            begun = dict([await git.begun.get() for _ in range(3)])
            assert list(begun) == ["first", "second", "gate"] and git.begun.empty()

            begun["first"].set()
            assert (await git.begun.get())[0] == "third"

    asyncio.run(story())


def test_fetches_that_never_end_do_not_keep_the_others_out(monkeypatch):
    async def story():
        async with door_on_one_core(monkeypatch, fetch_seconds=0.05) as git:
            for name in "abcde":
                await git.fetch(name)
            assert [(await git.begun.get())[0] for _ in range(5)] == list("abcde")

    asyncio.run(story())


def test_the_door_makes_room_for_a_large_teams_connections(monkeypatch):
    async def limit_with_the_door_open():
        async with door_on_one_core(monkeypatch):
            return resource.getrlimit(resource.RLIMIT_NOFILE)[0]

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard))
    try:
        assert asyncio.run(limit_with_the_door_open()) >= min(hard, 10_240)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def test_one_commit_with_many_claims_is_reason_to_repack(team):
    async def story(journal):
        writer = await open_upstream(
            team.project, journal, StartingPoint(team.root, "main", team.git("rev-parse", "HEAD"))
        )
        packing, blob = asyncio.create_task(writer.keep_packed()), writer.repository.store(b"Mine\n")
        journal.record(ev.SessionStarted(1, "a", None, "", ""))
        async with writer.transaction() as transaction:
            await transaction.advance(
                "Claim", [ev.Claimed(f"t{n}", 1, f"t{n}.txt", blob) for n in range(MOVES_BETWEEN_REPACKS)]
            )
        async with asyncio.timeout(60):
            while not list(team.project.upstream.glob("objects/pack/*.idx")):
                await asyncio.sleep(0.05)
        packing.cancel()

    team.commit({"file": "text"})
    with team.project.locked(), closing(Journal(team.project.journal)) as journal:
        asyncio.run(story(journal))

    assert "in-pack: 0" not in team.upstream("count-objects", "-v")
