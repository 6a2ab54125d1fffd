"""What `swarm status` prints, in both of its forms."""

import os
import time
from contextlib import suppress

from pydantic_core import to_json

from orchestrator.journal.state import State
from orchestrator.project import Project
from orchestrator.text import counted, duration, one_line
from orchestrator.views.overview import Overview, Tests, overview

ROWS_SHOWN = 10


def rendered(seen: Overview, as_json: bool) -> str:
    return to_json(seen, indent=2, ensure_ascii=True).decode() if as_json else "\n".join(_lines(seen))


def remember(project: Project, state: State, last_event: tuple[int, float]) -> None:
    """With no run up, the status stays the same until the journal grows."""
    seen = overview(state, False, time.time())
    for as_json in (False, True):
        with suppress(OSError):
            draft = project.last_status(as_json).with_suffix(f".{os.getpid()}")
            text = rendered(seen, as_json)
            draft.write_text(f"{project.status_stamp(last_event, text)}\n{text}", "utf-8", errors="replace")
            draft.replace(project.last_status(as_json))


def _lines(seen: Overview) -> list[str]:
    lines = [f"Goal: {one_line(seen.goal.outcome)}"] if seen.goal.outcome else []
    lines.append(seen.goal.headline)
    lines.append(seen.progress + (f" (agents: {seen.agent})" if seen.agent else ""))
    lines += [seen.waiting.line] if seen.waiting else []
    lines += [fallback.line for fallback in seen.fallbacks]
    lines += [
        f"{one_line(question.line, 600)} (`swarm approve {question.number}`, or `deny`)" for question in seen.questions
    ]
    lines += [f"Not in force: {problem}" for problem in seen.bad_edits]
    lines += [f"Remote: {problem}" for problem in seen.remote_problems]
    lines += [f"  {a.agent:<10}{a.doing:<13}{duration(a.seconds):<8}{a.task or ''}" for a in seen.agents]
    lines += _queue_lines(seen)
    lines += [f"Blocked: {task}: {one_line(reason)}" for task, reason in list(seen.blocked.items())[:ROWS_SHOWN]]
    lines += [*_gate_lines(seen.tests), *seen.spend.lines]
    rescued = list(seen.rescued.items())[-ROWS_SHOWN:]
    lines += [
        f"Rescued{''.join(f' for {task}' for task in tasks[:1])}: git fetch swarm {ref}" for ref, tasks in rescued
    ]
    lines += [f"Unsaved work is in {place}" for place in seen.kept_workspaces]
    return lines


def _queue_lines(seen: Overview) -> list[str]:
    lines, shown = [run.line for run in seen.gate.runs], seen.gate.queue[:ROWS_SHOWN]
    lines += [f"Queued: {seen.queued}"] if shown else []
    lines += [f"  {push.agent:<10}{duration(push.seconds):<8}{push.title}: {push.doing}" for push in shown]
    return lines + ([f"  and {seen.queued - len(shown)} more"] if shown and seen.queued > len(shown) else [])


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
