"""Status, the web page and a briefing after a long run. The journals are synthetic: no agent made them."""

import json
import random
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright
from pydantic_core import to_json
from scripted_team import git

from orchestrator.config.load import load_config
from orchestrator.config.task_list import parse_tasks
from orchestrator.journal import events as ev
from orchestrator.journal.store import Journal, read_state
from orchestrator.memory.search import Index
from orchestrator.project import Project
from orchestrator.supervisor.briefing import briefing

SWARM = str(Path(sys.executable).with_name("swarm"))
AGENTS, EVENTS_A_SESSION, REPEATS = 16, 50, 9
SETTINGS = """
goal: A synthetic project
agents: 1
agent: {cli: command, command: sleep 600}
sandbox: {kind: none}
budget: {sessions: 1000000, hours: 100000, usd: 1000000, tokens: 1e15}
"""


def prose(chance: random.Random, words: int) -> str:
    """Of 5,000 words, a few of which are common, as in real text."""
    return " ".join(f"word{int(5000 ** chance.random())}" for _ in range(words))


def session(number: int, tip: str, chance: random.Random) -> Iterator[ev.Event]:
    """Every second one finishes its task."""
    task, agent = f"task-{(number + 1) // 2}", f"agent-{number % AGENTS + 1:02}"
    yield from (
        ev.SessionStarted(number, agent, task, "", f"{number}.log", commit=tip),
        ev.Claimed(task, number, "", ""),
    )
    for call in range(20 * number, 20 * number + 20):
        yield from (ev.Reserved(call, number, "model", 9000, 0.2, task), ev.Spent(number, "model", 5000, 0.02, call))
    yield ev.Noted(number, task, prose(chance, 40), chance.choice([k for k in ev.NoteKind if k != "steering"]), tip)
    yield from (ev.FirstEdited(number), ev.PushQueued(number, tip, ("file",)))
    if number % 2:
        yield from (ev.PushRefused(number, tip, prose(chance, 20)), ev.Noted(number, task, prose(chance, 20)))
        yield ev.Released(task, number, "it ended without finishing it", True)
    else:
        yield from (ev.PushLanded(number, tip, task), ev.TaskDone(task, number, True), ev.Measured(1, {task: ""}))
    yield from (ev.SessionEnded(number, ev.Outcome.FINISHED), ev.WorkSaved(number))


@contextmanager
def project_with(events: int) -> Iterator[Path]:
    chance, sessions = random.Random(1), events // EVENTS_A_SESSION
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        tasks = [{"id": f"task-{n}", "description": prose(chance, 12)} for n in range(1, sessions // 2 + 101)]
        (root / "feature_list.json").write_text(json.dumps(tasks))
        (root / "swarm.yaml").write_text(SETTINGS)
        git(root, "init", "--quiet", "--initial-branch=main")
        git(root, "add", "--all")
        git(root, "commit", "--quiet", "--message", "Set up")
        tip, project = git(root, "rev-parse", "HEAD").strip(), Project.at(root)
        git(root, "clone", "--quiet", "--bare", ".", str(project.upstream))
        with project.locked():
            Journal(project.journal).close()
        listed = ev.TasksListed(parse_tasks(json.dumps(tasks).encode(), "tasks"))
        everything: list[ev.Event] = [
            ev.UpstreamCreated("main", tip),
            listed,
            ev.RunStarted("", AGENTS, "synthetic", "none"),
        ]
        everything += (event for number in range(1, sessions + 1) for event in session(number, tip, chance))
        everything.append(ev.RunEnded(ev.GoalState.STOPPED, "stopped"))
        rows = (
            (time.time() - len(everything) + n, ev.stored_name(type(e)), to_json(e).decode())
            for n, e in enumerate(everything)
        )
        with closing(sqlite3.connect(project.journal)) as database, database:
            database.executemany("INSERT INTO events (time, kind, data) VALUES (?, ?, ?)", rows)
        yield root


def milliseconds(action: Callable[[], object], repeats: int = REPEATS) -> float:
    def once() -> float:
        began = time.perf_counter()
        action()
        return 1000 * (time.perf_counter() - began)

    return statistics.median(once() for _ in range(repeats))


def page_load(root: Path) -> float:
    with subprocess.Popen([SWARM, "watch", "--web"], cwd=root, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        address = server.stdout.readline().strip()
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            drawn = "document.querySelector('main').ariaBusy == 'false' && document.body.offsetHeight"
            taken = milliseconds(lambda: (page.goto(address), page.wait_for_function(f"() => {drawn}")))
        server.terminate()
    return taken


def views(events: int) -> dict[str, float]:
    with project_with(events) as root:

        def status() -> bytes:
            return subprocess.check_output([SWARM, "status", "--json"], cwd=root)

        found = {"`status`, once, replaying the whole journal": milliseconds(status, 1)}
        found["`status`, with no run up"] = milliseconds(status)
        with subprocess.Popen([SWARM, "run"], cwd=root, stdout=subprocess.PIPE, text=True) as run:
            assert run.stdout
            next(line for line in run.stdout if "claimed" in line)
            time.sleep(2)
            found["`status`, during a run"] = milliseconds(status)
            found["The page, loaded and drawn, during a run"] = page_load(root)
            run.kill()
        found["`status`, once, after `kill -9`"] = milliseconds(status, 1)
        subprocess.check_output([SWARM, "clean", "--force"], cwd=root)
    return found


def briefings(sessions: int) -> tuple[float, int]:
    with project_with(sessions * EVENTS_A_SESSION) as root:
        project, config = Project.at(root), load_config(root)
        state, sizes = read_state(project.journal), []
        with closing(Index(project, state)) as index:
            latest = iter(reversed(state.team.sessions.values()))
            taken = milliseconds(
                lambda: sizes.append(len(briefing(state, config, index, next(latest), 8192).encode())), 99
            )
    return taken, max(sizes)


def main() -> None:
    print("| Measure | 1,000,000 events | 100,000 events | Ratio |\n| --- | --- | --- | --- |")
    small, large = views(100_000), views(1_000_000)
    for name, taken in large.items():
        print(f"| {name} | {taken:,.0f} ms | {small[name]:,.0f} ms | {taken / small[name]:.1f}x |")
    for sessions in (500, 5000):
        print(
            "A briefing after {:,} sessions: {:.1f} ms, and {:,} bytes at most.".format(sessions, *briefings(sessions))
        )


if __name__ == "__main__":
    main()
