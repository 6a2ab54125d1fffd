"""`swarm status`."""

import json
import time
from dataclasses import asdict, replace
from pathlib import Path

import click

from orchestrator.checkout import Checkout
from orchestrator.commands import say
from orchestrator.config.load import load_config
from orchestrator.config.task_list import parse_tasks
from orchestrator.journal.effects import apply
from orchestrator.journal.events import TasksListed
from orchestrator.project import Project
from orchestrator.text import counted, duration, one_line
from orchestrator.views.following import Follower
from orchestrator.views.overview import Overview, Tests, overview

ROWS_SHOWN = 10


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def status(as_json: bool) -> None:
    """Show how far the run has come: before, during or after it."""
    seen = _look(Checkout(Path.cwd()).root)
    if as_json:
        click.echo(json.dumps(asdict(seen), indent=2))
        return
    lines = [f"Goal: {one_line(seen.goal.outcome)}"] if seen.goal.outcome else []
    lines.append(seen.goal.state.capitalize() + (f": {seen.goal.reason}" if seen.goal.reason else ""))
    lines.append(seen.progress + (f" (agents: {seen.agent})" if seen.agent else ""))
    lines += [seen.waiting.line] if seen.waiting else []
    lines += [
        f"{one_line(question.line, 600)} (`swarm approve {question.number}`, or `deny`)" for question in seen.questions
    ]
    lines += [f"Not in force: {problem}" for problem in seen.bad_edits]
    lines += [f"  {a.agent:<10}{a.doing:<13}{duration(a.seconds):<8}{a.task or ''}" for a in seen.agents]
    lines += [f"Blocked: {task}: {one_line(reason)}" for task, reason in list(seen.blocked.items())[:ROWS_SHOWN]]
    lines += [*_gate_lines(seen.tests), *seen.spend.lines]
    rescued = list(seen.rescued.items())[-ROWS_SHOWN:]
    lines += [
        f"Rescued{''.join(f' for {task}' for task in tasks[:1])}: git fetch swarm {ref}" for ref, tasks in rescued
    ]
    lines += [f"Unsaved work is in {place}" for place in seen.kept_workspaces]
    say("\n".join(lines))


def _gate_lines(tests: Tests) -> list[str]:
    since = f", and {counted(tests.unverified_pushes, 'landing')} since on a sample" if tests.unverified_pushes else ""
    lines = [f"Last fully verified: {tests.verified[:7]}{since}"] if tests.verified else []
    lines += [f"Ratchet: {name} is {value:.10g}" for name, value in tests.measures.items()]
    for label, rows in (
        ("Flaky", [f"{test}: {reason}" for test, reason in tests.quarantined.items()]),
        ("Retired", [f"{test} ({reason})" for test, reason in tests.retired.items()]),
        ("Reverted", [f"{revert.subject}, by {revert.commit[:7]}" for revert in tests.reverted]),
    ):
        lines += [f"{label}: {one_line(row)}" for row in rows[-ROWS_SHOWN:]]
        lines += [f"{label}: {len(rows) - ROWS_SHOWN} more, in `swarm status --json`"] if rows[ROWS_SHOWN:] else []
    return lines


def _look(root: Path) -> Overview:
    follower = Follower(Project.at(root))
    state, running = follower.look(), follower.is_running
    if state.run:
        return overview(state, running, time.time())
    config = load_config(root)
    if (root / config.tasks).is_file():
        apply(state, TasksListed(parse_tasks((root / config.tasks).read_bytes(), config.tasks)), time.time())
    seen = overview(state, running, time.time())
    return replace(seen, goal=replace(seen.goal, outcome=config.goal.outcome))
