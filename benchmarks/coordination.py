"""How fast a team of scripted agents claims and lands work, each figure beside its baseline."""

import argparse
import os
import random
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import plain_git
from scripted_team import Record, git, run_team

from orchestrator.config.sandbox import SandboxSettings
from orchestrator.journal import events as ev
from orchestrator.sandbox.choose import choose_kind

NO_WORK = "leave_a_file; land"
WORK = "sleep ${SWARM_TASK##*-}; leave_a_file; land"  # the task's id ends in its seconds
CHECK = '! [ -e "poison/${0##*/}" ] && sleep 0.05\n'
SUITE = {"tests": [{"name": "checks", "cases": "checks/*", "run": "sh {case}", "jobs": 1}], "attempts": 1}


@dataclass(frozen=True)
class Row:
    measure: str
    swarm: str
    baseline: str
    target: str
    is_met: bool


def plain_tasks(count: int) -> list[dict[str, object]]:
    return [{"id": f"task-{number}"} for number in range(count)]


def checks(count: int) -> Callable[[Path], None]:
    def write(root: Path) -> None:
        (root / "checks").mkdir()
        for number in range(count):
            (root / "checks" / str(number)).write_text(CHECK)

    return write


def throughput(kind: str) -> Iterator[Row]:
    refused = plain_refused = 0
    for agents, factor in ((16, 3), (64, 10)):
        plain = plain_git.run(agents, 96)
        with run_team(kind, agents, plain_tasks(96), NO_WORK) as record:
            rate = sum(done.task.startswith("task-") for _, done in record.of(ev.TaskDone)) / record.seconds
            refused += len(record.of(ev.PushRefused)) + len(record.of(ev.ClaimRefused))
        plain_refused += plain.refused_pushes
        ratio = rate / plain.tasks_a_second
        figures = (f"{rate:.1f} ({ratio:.1f}x)", f"{plain.tasks_a_second:.2f}, plain git")
        yield Row(f"Tasks a second, {agents} agents", *figures, f"{factor}x", ratio >= factor)
    yield Row("Pushes refused without cause", str(refused), f"{plain_refused:,}, plain git", "0", refused == 0)


def landings(kind: str) -> Iterator[Row]:
    script = (
        'case $SWARM_TASK in bad-*) mkdir -p poison; touch "poison/${SWARM_TASK#bad-}";; esac; leave_a_file; land; :'
    )

    def rate(count: int, batch: int) -> tuple[float, int, int]:
        chance = random.Random(0)
        bad = chance.sample(range(count), count // 20)
        tasks = [{"id": f"bad-{n % 100}" if n in bad else f"good-{n}"} for n in range(count)]
        with run_team(kind, 16, tasks, script, SUITE | {"gate": {"batch": batch}}, checks(100)) as record:
            bad_landings = len(record.upstream("log", "--first-parent", "--format=%H", "main", "--", "poison").split())
            good = {claim.session for _, claim in record.of(ev.Claimed) if claim.task.startswith("good-")}
            landed, refused = (sum(e.session in good for _, e in record.of(k)) for k in (ev.PushLanded, ev.PushRefused))
            return 60 * landed / record.seconds, bad_landings, refused

    (alone, *_), (together, bad_landings, wronged) = rate(20, batch=1), rate(160, batch=64)
    figures = (f"{together:.0f} ({together / alone:.1f}x)", f"{alone:.1f}, one at a time")
    yield Row("Landings a minute", *figures, "4x", together >= 4 * alone)
    yield Row(
        "Bad pushes landed; good ones refused", f"{bad_landings}; {wronged}", "", "0; 0", bad_landings == wronged == 0
    )


def wall_time(kind: str) -> Iterator[Row]:
    """Four layers of sixteen, in which each task needs two of the layer before."""
    chance = random.Random(0)
    layers = [[f"task-{layer}-{number}-30" for number in range(16)] for layer in range(4)]
    tasks: list[dict[str, object]] = [{"id": name} for name in layers[0]]
    tasks += [{"id": name, "depends_on": chance.sample(layers[n], 2)} for n in range(3) for name in layers[n + 1]]
    bound = max(30 * len(layers), 30 * len(tasks) / 16)
    with run_team(kind, 16, tasks, WORK, SUITE, checks(40)) as record:
        figures = (f"{record.seconds:.0f} s ({record.seconds / bound:.2f}x)", f"{bound:.0f} s, the lower bound")
        yield Row("Wall time", *figures, "1.3x", record.seconds <= 1.3 * bound)


def claim_times(record: Record) -> list[float]:
    """From the end of an agent's session to its next claim being on the branch, while there are tasks to be had."""
    agents, free_since, times = {}, {}, []
    for when, event in record.events:
        if isinstance(event, ev.WorkSaved) and event.session in agents:
            free_since[agents.pop(event.session)] = when
        elif isinstance(event, ev.SessionStarted):
            agents[event.session] = event.agent
            times += [when - free_since.pop(event.agent)] if event.agent in free_since else []
    return times


def landing_times(record: Record) -> list[float]:
    queued = {event.commit: when for when, event in record.of(ev.PushQueued)}
    return [when - queued[event.commit] for when, event in record.of(ev.PushLanded) if event.commit in queued]


def claims(kind: str) -> Iterator[Row]:
    def p95(agents: int, count: int, low: float, high: float) -> float:
        chance = random.Random(0)
        tasks: list[dict[str, object]] = [{"id": f"task-{n}-{chance.uniform(low, high):.1f}"} for n in range(count)]
        with run_team(kind, agents, tasks, WORK) as record:
            return 1000 * statistics.quantiles(claim_times(record), n=20)[-1]

    alone, crowded = p95(1, 40, 0, 0), p95(64, 256, 15, 45)
    yield Row("Claim latency, p95", f"{crowded:.0f} ms", f"{alone:.0f} ms, one agent", "200 ms", crowded < 200)


def memory(kind: str) -> Iterator[Row]:
    with run_team(kind, 64, plain_tasks(5000), "task done") as record:
        starts = [when for when, _ in record.of(ev.SessionStarted)]
        early, late = (max(size for when, size in record.memory if when <= starts[n]) / 1e6 for n in (499, -1))
    figures = (f"{late:.0f} MB", f"{early:.0f} MB, at 500")
    yield Row("Supervisor's memory at 5,000 sessions", *figures, "150 MB; within 10%", late < min(150, 1.1 * early))


def history(files: int, commits: int) -> Callable[[Path], None]:
    """Folders of a hundred files, in folders of up to a hundred. Each commit changes one file."""

    def change(number: int, text: object) -> str:
        return f"M 644 inline src/{number // 10_000}/{number // 100 % 100}/{number}\ndata <<.\n{text}\n.\n"

    def write(root: Path) -> None:
        chance = random.Random(0)
        changes = ["".join(change(number, number) for number in range(files))]
        changes += [change(chance.randrange(files), f"edit {number}") for number in range(1, commits)]
        header = "commit refs/heads/main\ncommitter a <a@swarm.invalid> {} +0000\ndata 0\n"
        git(root, "fast-import", "--quiet", input="".join(header.format(10**9 + n) + c for n, c in enumerate(changes)))
        git(root, "reset", "--quiet", "--hard")
        git(root, "repack", "-adfq")

    return write


def size(kind: str) -> Iterator[Row]:
    def medians(scale: int) -> list[float]:
        """Two agents, so that each pushes from a clone that is behind."""
        settings, prepare = {"budget": {"sessions": 63}}, history(5000 * scale, 4000 * scale)
        with run_team(kind, 2, plain_tasks(1000 * scale), NO_WORK, settings, prepare) as record:
            starts = [when for when, event in record.of(ev.SessionStarted) if event.agent == "agent-01"]
            sessions = [later - earlier for earlier, later in pairwise(starts)]
            return [1000 * statistics.median(times) for times in (claim_times(record), landing_times(record), sessions)]

    names = ("Claim", "Landing", "Whole session, with the agent's own git")
    for name, small, large in zip(names, medians(1), medians(10), strict=True):
        figures = (f"{large:.0f} ms ({large / small:.1f}x)", f"{small:.0f} ms, at a tenth")
        yield Row(f"{name}, in a large project", *figures, "2x", large <= 2 * small)


def main() -> None:
    parts = {part.__name__: part for part in (throughput, landings, wall_time, claims, size, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--sandbox", choices=["auto", "docker", "bubblewrap"], default="auto")
    options = parser.parse_args()
    kind = choose_kind(SandboxSettings(kind=options.sandbox), print)
    print(f"Scripted agents, no model. {kind}, {os.cpu_count()} cores.\n")
    print("| Measure | swarm | Baseline | Target | |\n| --- | --- | --- | --- | --- |", flush=True)
    for name in options.only:
        for row in parts[name](kind):
            cells = (row.measure, row.swarm, row.baseline, row.target, "met" if row.is_met else "MISSED")
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
