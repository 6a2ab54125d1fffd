"""The live panel of `swarm watch` and `swarm run`, fitted to the terminal however large the team."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.console import Group
from rich.text import Text

from orchestrator.text import counted, duration, last_commands, one_line
from orchestrator.views.overview import Activity, Overview

BAR = 20
CALLS_SHOWN = 2  # on the user
RUNS_SHOWN = 2  # of the gate

STATE_STYLES = {"pursuing": "cyan", "achieved": "green", "paused": "yellow", "unmet": "red", "budget-limited": "red"}
_MARKS = {"working": ("●", "green"), "at the gate": ("◆", "cyan"), "saving": ("▪", "yellow"), "idle": ("·", "dim")}
_ON_DUTY = ("▲", "magenta")


def panel(seen: Overview, logs: Path, width: int, height: int, hint: str) -> Group:
    head = [*_headline(seen), *_calls(seen), *_gate(seen)]
    foot = Text(one_line(f"{seen.agent}; {seen.sandbox}. {hint}" if seen.agent else hint), "dim")
    lines = [*head, *_team(seen, logs, width, height - len(head) - 1), foot][:height]
    for line in lines:
        line.truncate(width, overflow="ellipsis")
    return Group(*lines)


def _headline(seen: Overview) -> Iterator[Text]:
    goal, tasks, tests, spend = seen.goal, seen.tasks, seen.tests, seen.spend
    yield Text.assemble(
        (goal.word.capitalize(), f"bold {STATE_STYLES[goal.state]}"), " ", one_line(goal.reason or goal.outcome)
    )
    parts = [f"{tasks.done}/{tasks.total} tasks done"]
    parts += [f"{tasks.blocked} blocked"] if tasks.blocked else []
    parts += [f"{tests.passing}/{total} tests pass"] if (total := tests.passing + tests.failing) else []
    yield Text.assemble(_bar(tasks.done / max(1, tasks.total), "green"), " ", (" · ".join(parts), "bold"))
    parts = [spend.total] if spend.tokens or spend.limit_usd else []
    left = f", {duration(spend.seconds_left)} left" if spend.seconds_left is not None and seen.running else ""
    parts += [duration(spend.seconds) + left, counted(seen.landings, "landing"), f"{seen.queued} at the gate"]
    yield Text(" · ".join(parts))


def _calls(seen: Overview) -> Iterator[Text]:
    """What waits for the user, or holds the team up."""
    calls = [Text(one_line(question.line), "bold magenta") for question in seen.questions]
    calls += [Text(one_line(f"Not in force: {problem}"), "red") for problem in seen.bad_edits]
    calls += [Text(one_line(seen.waiting.line), "yellow")] if seen.waiting else []
    calls += [Text(one_line(fallback.line), "yellow") for fallback in seen.fallbacks]
    yield from calls[:CALLS_SHOWN]
    if len(calls) > CALLS_SHOWN or seen.questions:
        more = f"{len(calls) - CALLS_SHOWN} more in `swarm status`. " if len(calls) > CALLS_SHOWN else ""
        yield Text(more + "Answer with `swarm approve` or `swarm deny`." * bool(seen.questions), "magenta")


def _gate(seen: Overview) -> Iterator[Text]:
    for run in seen.gate.runs[:RUNS_SHOWN]:
        yield Text.assemble(_bar(run.share, "red" if run.is_failing else "cyan"), " ", run.line)
    if seen.gate.queue:
        yield Text.assemble(("Queued: ", "cyan"), ", ".join(push.title for push in seen.gate.queue))


def _bar(share: float, style: str) -> Text:
    filled = int(BAR * share)
    return Text.assemble(("━" * filled, style), ("─" * (BAR - filled), "dim"))


def _team(seen: Overview, logs: Path, width: int, room: int) -> list[Text]:
    """A row for each agent if they fit. If not, a mark for each, and rows for those that have been at it longest."""
    if not seen.running or room < 1:
        return []
    idle = max(0, seen.team - len(seen.agents))
    counts = Counter(row.doing for row in seen.agents) + Counter({"idle": idle})
    legend = Text("  ").join(Text.assemble(_mark(doing), f" {count} {doing}") for doing, count in counts.items())
    if len(seen.agents) < room or (len(seen.agents) == room and not idle):
        return [legend, *_rows(seen.agents, logs, width)][-room:]
    marks = [Text.assemble(_mark(doing)) for doing in (*(row.doing for row in seen.agents), *["idle"] * idle)]
    each = max(10, width // 11 * 10)
    grid = [
        Text(" ").join(Text().join(marks[at : at + 10]) for at in range(start, start + each, 10))
        for start in range(0, len(marks), each)
    ]
    top = [legend, *grid[: room // 2]]
    longest = sorted(seen.agents, key=lambda row: -row.seconds)[: max(0, room - len(top) - 1)]
    return [*top, Text("Longest at it:", "dim"), *_rows(longest, logs, width)][:room]


def _rows(agents: Sequence[Activity], logs: Path, width: int) -> Iterator[Text]:
    column = min(width // 3, max((Text(row.task or row.role).cell_len for row in agents), default=0))
    for row in agents:
        task = Text(one_line(row.task or row.role))
        task.truncate(column, overflow="ellipsis", pad=True)
        command = last_commands(logs / row.log, 1) if row.doing not in ("at the gate", "saving") else []
        doing = (f"$ {one_line(command[0])}", "dim") if command else (row.doing, _mark(row.doing)[1])
        yield Text.assemble(_mark(row.doing), f" {row.agent:<10}", task, f" {duration(row.seconds):>7}  ", doing)


def _mark(doing: str) -> tuple[str, str]:
    return _MARKS.get(doing, _ON_DUTY)
