"""Sixteen scripted agents with 17-minute tasks, a 10-minute suite and one bad push in ten, all fifty times faster."""

import argparse
import os
import random
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from scripted_team import Record, run_team

from orchestrator.config.sandbox import SandboxSettings
from orchestrator.journal import events as ev
from orchestrator.sandbox.choose import choose_kind

AGENTS, TASKS, TESTS = 16, 96, 40
SUITE_SECONDS, MEND_SECONDS = 12, 3

# A task's id is `<number>-<seconds of work>-<the test that its first push breaks>`.
AGENT = f"""\
hand_in() {{
    git add --all; git commit --quiet --message "$SWARM_TASK"
    task done; status=$?
    while [ $status = 75 ] && [ -n "$WAITS" ]; do task done; status=$?; done
    [ $status = 0 ] || [ $status = 75 ]
}}
mend() {{ sleep {MEND_SECONDS}; rm -f broken/*; hand_in; }}
if [ -n "$SWARM_RESCUE" ]; then git pull --quiet --no-rebase --no-edit origin "$SWARM_RESCUE"; mend; exit; fi
set -- $(echo "$SWARM_TASK" | tr - ' ')
mkdir -p done broken; sleep $2; touch done/$1
[ $3 = none ] || touch broken/$3.$1
hand_in || mend
"""
SLEEP = f"sleep {SUITE_SECONDS / TESTS}"
# The shell counts its own CPU time, in hundredths of a second, so the suite needs the same CPU on any machine.
SPIN = (
    "until read -r stat < /proc/$$/stat; set -- $1 $stat; "
    f"[ $((${{15}} + ${{16}})) -ge {100 * SUITE_SECONDS // TESTS} ]; do :; done"
)


class Setup(NamedTuple):
    gate: Mapping[str, object]
    agents_wait: bool = False


AS_SHIPPED, ONE_WORKER, FOUR_WORKERS = Setup({}), Setup({"workers": 1}), Setup({"workers": 4})
WAITING = Setup({"workers": 1, "build_on_queued": False}, agents_wait=True)


def suite(test: str) -> Callable[[Path], None]:
    def prepare(root: Path) -> None:
        (root / "cases").mkdir()
        for number in range(TESTS):
            (root / "cases" / f"t{number}").touch()
        (root / "test.sh").write_text(f'{test}\n! ls broken/"${{1#cases/}}".* 2> /dev/null\n')

    return prepare


def settings(setup: Setup) -> dict[str, object]:
    return {
        "tests": [{"name": "slow", "cases": "cases/*", "run": "sh test.sh {case}", "jobs": 1}],
        "gate": {"wait": "2s", **setup.gate},
    }


def require_every_task(record: Record, count: int) -> None:
    folders = [path.partition("/")[0] for path in record.upstream("ls-tree", "-r", "--name-only", "main").split()]
    if folders.count("done") != count or "broken" in folders:
        sys.exit("A task is missing from the branch, or a bad push has landed.")


def over_the_ideal(kind: str, seed: int, setup: Setup, is_chained: bool = False, test: str = SLEEP) -> float:
    """From the first claim to the run's end. At best, the agents share the work evenly, and one suite run follows."""
    chance = random.Random(seed)
    seconds = [round(chance.uniform(10, 30), 1) for _ in range(TASKS)]
    breaks = {number: f"t{chance.randrange(TESTS)}" for number in chance.sample(range(TASKS), TASKS // 10)}
    names = [f"{number}-{seconds[number]}-{breaks.get(number, 'none')}" for number in range(TASKS)]
    tasks: list[dict[str, object]] = [
        {"id": name, "depends_on": [names[number - AGENTS]] if is_chained and number >= AGENTS else []}
        for number, name in enumerate(names)
    ]
    work = [spent + MEND_SECONDS * (number in breaks) for number, spent in enumerate(seconds)]
    longest = max(sum(work[first::AGENTS]) for first in range(AGENTS)) if is_chained else max(work)
    script = f"WAITS={'1' * setup.agents_wait}\n{AGENT}"
    with run_team(kind, AGENTS, tasks, script, settings(setup), suite(test), warms_up=False) as record:
        require_every_task(record, TASKS)
        return (record.of(ev.RunEnded)[-1][0] - record.began) / (max(sum(work) / AGENTS, longest) + SUITE_SECONDS)


def suite_runs_for_a_stack(kind: str, seed: int, setup: Setup, suite_seconds: int) -> float:
    """64 pushes, of which four are bad, queue up behind one that stalls. From their first run to their last verdict."""
    chance = random.Random(seed)
    breaks = {number: f"t{chance.randrange(1, TESTS)}" for number in chance.sample(range(2, 65), 4)}
    tasks: list[dict[str, object]] = [{"id": f"{n}-{3 * (0 < n < AGENTS)}-{breaks.get(n, 'none')}"} for n in range(65)]
    stall = '[ "$1 $(ls done)" != "cases/t0 0" ] || sleep 60'
    test = f"{stall}\nsleep {suite_seconds / TESTS}"
    with run_team(kind, AGENTS, tasks, AGENT, settings(setup), suite(test), warms_up=False) as record:
        require_every_task(record, len(tasks))
        began, run = next((when, run) for when, run in record.of(ev.GateRunStarted) if len(run.pushes) == 64)
        verdicts = [*record.of(ev.PushLanded), *record.of(ev.PushRefused)]
        return (max(when for when, verdict in verdicts if verdict.commit in run.pushes) - began) / suite_seconds


def stack_of(suite_seconds: int) -> Callable[[str, int, Setup], float]:
    return partial(suite_runs_for_a_stack, suite_seconds=suite_seconds)


class Part(NamedTuple):
    label: str
    target: str
    measure: Callable[[str, int, Setup], float]
    setup: Setup
    baseline: Setup | None = None


PARTS = {
    "independent": Part("Independent tasks", "1.3x", over_the_ideal, AS_SHIPPED, WAITING),
    "chains": Part("Sixteen chains", "1.3x", partial(over_the_ideal, is_chained=True), AS_SHIPPED, WAITING),
    "busy": Part("A busy core, one worker", "1.5x", partial(over_the_ideal, test=SPIN), ONE_WORKER, WAITING),
    "stack": Part("64 with 4 culprits, 12 s", "2.5x", stack_of(12), FOUR_WORKERS, ONE_WORKER),
    "stack-60": Part("The same, 60 s", "2.5x", stack_of(60), FOUR_WORKERS, ONE_WORKER),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--no-baseline", action="store_true")
    parser.add_argument("--sandbox", choices=["auto", "docker", "bubblewrap"], default="auto")
    options = parser.parse_args()
    kind = choose_kind(SandboxSettings(kind=options.sandbox), print)
    print(f"Scripted agents, no model. {kind}, {os.cpu_count()} cores.\n")
    print("| Measure | swarm, by seed | Baseline, with one worker | Target |\n| --- | --- | --- | --- |", flush=True)
    for part in map(PARTS.__getitem__, options.only):
        found, baseline = ", ".join(f"{part.measure(kind, seed, part.setup):.2f}x" for seed in options.seeds), "-"
        if part.baseline and not options.no_baseline:
            baseline = f"{part.measure(kind, options.seeds[0], part.baseline):.2f}x"
        print(f"| {part.label} | {found} | {baseline} | {part.target} |", flush=True)


if __name__ == "__main__":
    main()
