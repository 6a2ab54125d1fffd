"""What a pilot shows when it stops: its tasks' diffs, and a forecast of the whole job."""

from collections.abc import Iterator

from orchestrator.config.schema import Config
from orchestrator.journal.state import State
from orchestrator.rules.pilot import Forecast, forecast
from orchestrator.text import counted, dollars, duration, one_line
from orchestrator.upstream.repository import Repository
from orchestrator.upstream.task_changes import changes_of, diffs

LINES_SHOWN = 80  # of each diff


def pilot_lines(state: State, config: Config, repository: Repository) -> Iterator[str]:
    tasks, landed = (
        [name for name in state.backlog.pilot or () if name in state.backlog.tasks],
        state.git.pushes_by_task(),
    )
    for name in tasks:
        how = "done" if state.is_done(name) else f"NOT done: {state.backlog.blocked.get(name, 'the run ended first')}"
        yield f"\n── {name}: {one_line(state.backlog.tasks[name].title)} ({one_line(how)})"
        pushes = {work.push.commit for work in landed.get(name, ())}
        lines = diffs(repository, changes_of(repository, state, pushes)).splitlines()
        yield from lines[:LINES_SHOWN] or ["Nothing landed."]
        yield from [f"… `swarm diff {name}` has all {len(lines)} lines"] if lines[LINES_SHOWN:] else []
    if (found := forecast(state, tasks, config.agents)) and found.left:
        yield from _forecast_lines(found, state, config)


def _forecast_lines(found: Forecast, state: State, config: Config) -> Iterator[str]:
    yield f"\nForecast for the whole job, from {counted(found.sampled, 'task')}, with {found.left} to go:"
    unmetered = "" if state.spending.tokens else " (no model call went through swarm)"
    yield f"  Cost      {dollars(found.usd.low)} to {dollars(found.usd.high)}{unmetered}"
    yield f"  Time      {' to '.join(map(duration, found.seconds))}, with {counted(config.agents, 'agent')}"
    yield f"  Sessions  {found.sessions.low:.0f} to {found.sessions.high:.0f}"
    limits = {
        "usd": (config.budget.usd, found.usd.high),
        "hours": (config.budget.hours, found.seconds.high / 3600),
        "sessions": (config.budget.sessions, round(found.sessions.high)),
    }
    if short := [f"`budget.{key}` ({limit:g})" for key, (limit, need) in limits.items() if limit and need > limit]:
        yield f"That may pass {' and '.join(short)}."
    yield f'To give the agents a rule, edit {config.prompt} or run `swarm steer "RULE"`.'
