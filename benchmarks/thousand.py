"""The real supervisor under 1,000 light agents, at an ever faster pace, until something gives way."""

import argparse
import asyncio
import os
import resource
import statistics
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from costs import Cpu, take_children
from light_agents import TASK_SECONDS, TURN_SECONDS, Pace, Tally
from light_team import SUITE_SECONDS, Team, light_team

from orchestrator.rules.batching import SHORT_SESSION

FACTORS = (1, 2, 4, 8, 16)
BASELINE = 10  # times fewer agents, and as many times faster, so that they ask for as many tasks a second
WARM_UP_RATE = 8  # tasks a second
LEAST_PACE = 0.85  # a gate that keeps up already takes about a twentieth of the agents' time


@dataclass(frozen=True)
class Step:
    agents: int
    factor: float
    tally: Tally
    cpu: Cpu
    children: Mapping[str, float]
    resident: int
    files: int

    @property
    def pace_kept(self) -> float:
        """The turns that were taken, as a share of those of agents that never wait."""
        return self.tally.turns / (self.agents * self.factor * self.cpu.wall / TURN_SECONDS)

    @property
    def has_given_way(self) -> bool:
        return bool(self.tally.lost) or self.pace_kept < LEAST_PACE


async def warm_up(team: Team, agents: int, factor: float) -> None:
    """Lands about a task for each agent, so that clones are as far behind as in a long run, and lets queues drain."""
    crowd = team.crowd
    await team.until(lambda: crowd.at_work == agents, "every agent has a task")
    crowd.may_work.set()
    await team.until(lambda: crowd.tally.tasks + agents - crowd.at_work >= agents, "as many tasks have been pushed")
    team.set_pace(Pace(factor, is_warm_up=True))
    await team.until(lambda: crowd.at_work >= 0.97 * agents, f"the agents are back at work, at {factor:g}x")
    if crowd.tally.lost:
        sys.exit(f"{len(crowd.tally.lost)} agents were lost while warming up. The first: {crowd.tally.lost[0]}")


async def measure(team: Team, agents: int, pace: Pace, seconds: int) -> Step:
    team.set_pace(pace)
    # Until the gate has forgotten the last pace, by which it judges how long to wait for a batch.
    await asyncio.sleep(max(TURN_SECONDS, (SHORT_SESSION + 1) * SUITE_SECONDS / pace.factor))
    print(f"  measuring {pace.factor:g}x", file=sys.stderr)
    take_children(team.children)
    tally = team.crowd.tally = Tally(lost=team.crowd.tally.lost)  # also while the pace settled
    before, resident, files = Cpu.so_far(team.supervisor), 0, 0
    for _ in range(seconds):
        await asyncio.sleep(1)
        team.check()
        resident, files = max(resident, team.supervisor.memory_info().rss), max(files, team.supervisor.num_fds())
    cpu, team.crowd.tally = Cpu.so_far(team.supervisor).since(before), Tally()
    return Step(agents, pace.factor, tally, cpu, take_children(team.children), resident, files)


async def climb(agents: int, factors: Sequence[float], calls_model: bool, seconds: int) -> list[Step]:
    steps = []
    async with light_team(agents, Pace(WARM_UP_RATE * TASK_SECONDS / agents, is_warm_up=True)) as team:
        print(f"{agents:,} agents, supervisor {team.supervisor.pid}", file=sys.stderr)
        await warm_up(team, agents, factors[0])
        for factor in factors:
            steps.append(await measure(team, agents, Pace(factor, calls_model), seconds))
            if steps[-1].has_given_way:
                break
    return steps


def spread(values: Sequence[float], unit: str) -> str:
    if len(values) < 2:
        return ""
    middle, high = statistics.median(values), statistics.quantiles(values, n=20, method="inclusive")[-1]
    return f"{1000 * middle:,.0f} / {1000 * high:,.0f} ms" if unit == "ms" else f"{middle:.1f} / {high:.1f} s"


def column(step: Step) -> dict[str, str]:
    cpu, tally, seconds = step.cpu, step.tally, step.tally.seconds

    def each(used: float) -> str:
        return f"{used / tally.tasks:.2f} s" if tally.tasks else ""

    return {
        "Agents, and compression": f"{step.agents:,} at {step.factor:g}x",
        "---": "---",
        "Pace kept": f"{step.pace_kept:.0%}" + ": **gave way**" * step.has_given_way,
        "Agents lost": str(len(tally.lost)),
        "Tasks landed": f"{tally.tasks} in {cpu.wall:.0f} s",
        "Claim latency, median / p95": spread(seconds["claim"], "ms"),
        "Gate delay": spread(seconds["gate"], "s"),
        "The suite alone": f"{SUITE_SECONDS / step.factor:.1f} s",
        "Fetch": spread(seconds["fetch"], "s"),
        "Mean size of a fetch": f"{statistics.fmean(tally.fetched) / 1e6:.1f} MB" if tally.fetched else "",
        "Pulse": spread(seconds["pulse"], "ms"),
        "Added to a model call": spread(seconds["model"], "ms"),
        "Supervisor's memory": f"{step.resident / 1e6:.0f} MB",
        "Its open files": f"{step.files:,}",
        "CPU a task: supervisor": each(cpu.supervisor),
        "CPU a task: git, for fetches": each(step.children.get("upload-pack", 0)),
        "CPU a task: other git, and the suite": each(sum(step.children.values()) - step.children.get("upload-pack", 0)),
        "Cores: supervisor's event loop": f"{cpu.event_loop / cpu.wall:.2f}",
        "Cores: git and the suite": f"{cpu.children / cpu.wall:.2f}",
        "Cores: light agents and stand-in": f"{cpu.agents / cpu.wall:.2f}",
        "Cores: other programs, and disk waits": f"{cpu.others / cpu.wall:.2f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=int, default=1000)
    parser.add_argument("--factors", type=float, nargs="+", default=FACTORS, help="the compressions to step through")
    parser.add_argument("--seconds", type=int, default=180, help="for which each is measured")
    parser.add_argument("--no-model", action="store_true", help="leave the model calls out")
    options = parser.parse_args()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 10_240), most_files))

    print(f"Scripted light agents and a stand-in provider, no model. {os.cpu_count()} cores.\n", flush=True)
    baseline = (max(1, options.agents // BASELINE), [BASELINE * options.factors[0]])
    steps: list[Step] = []
    for agents, factors in (baseline, (options.agents, options.factors)):
        steps += asyncio.run(climb(agents, factors, not options.no_model, options.seconds))
    columns = [column(step) for step in steps]
    for name in columns[0]:
        print(f"| {' | '.join([name, *(cells[name] for cells in columns)])} |")
    used = ", ".join(f"{name} {seconds:.1f}" for name, seconds in steps[-1].children.items())
    print(f"\nCPU seconds of the supervisor's children, in the last step: {used}", *steps[-1].tally.lost[:3], sep="\n")


if __name__ == "__main__":
    main()
