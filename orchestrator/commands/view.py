"""Shows a run as it goes: a line for each event, and on a terminal a live table below them."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from orchestrator.commands import say
from orchestrator.commands.overview import Overview, overview, waiting
from orchestrator.journal import events as ev
from orchestrator.journal.state import State
from orchestrator.journal.store import Journal
from orchestrator.supervisor.plan import Plan
from orchestrator.supervisor.supervisor import Supervisor
from orchestrator.text import counted, duration, one_line

_STYLES = {"done": "green", "refused": "yellow", "blocked": "red", "kept": "red", "ended": "red", "claimed": "dim"}
_STYLES |= {"flaky": "yellow", "reverted": "red", "reopened": "yellow", "waiting": "yellow", "budget": "red"}
_LINES_BESIDE_AGENTS = 8


def watch_run(plan: Plan, is_quiet: bool = False, listener: Callable[[ev.Event], None] | None = None) -> State:
    """Supervise the plan to its end, in view of the user."""
    view = _View()

    def attach(journal: Journal) -> None:
        if listener:
            journal.listeners.append(listener)
        if not is_quiet:
            view.follow(journal)

    async def run() -> State:
        drawing = asyncio.create_task(view.draw())
        try:
            return await Supervisor(plan, attach).supervise()
        finally:
            drawing.cancel()
            await asyncio.wait([drawing])

    return asyncio.run(run())


class _View:
    def __init__(self) -> None:
        self._console = Console(highlight=False)
        self._state: State | None = None

    def follow(self, journal: Journal) -> None:
        self._state = journal.state
        journal.listeners.append(self._print)

    async def draw(self) -> None:
        if not self._console.is_terminal:
            return
        with suppress(OSError), Live(console=self._console, auto_refresh=False, transient=True) as live:
            while True:
                if self._state:
                    live.update(_panel(overview(self._state, True, time.time()), self._console.height), refresh=True)
                await asyncio.sleep(0.5)

    def _print(self, event: ev.Event) -> None:
        assert self._state
        if told := _tell(event, self._state):
            session, verb, rest = told
            agent = self._state.sessions[session].agent if session else "swarm"
            line = Text.assemble(
                (time.strftime("%H:%M:%S "), "dim"), f"{agent:<9}", (f"{verb:<9}", _STYLES.get(verb, ""))
            )
            self._show(line.append(one_line(rest, 300)))

    def _show(self, line: Text) -> None:
        if not self._console.is_terminal:
            say(line.plain)
            return
        with suppress(OSError):  # a closed terminal must not end the run in the middle of a landing
            self._console.print(line, no_wrap=True, overflow="ellipsis")


def _tell(event: ev.Event, state: State) -> tuple[int | None, str, str] | None:
    """Who, a verb and the rest, for the events that a person wants to see."""
    match event:
        case ev.SessionStarted(session, task=None):
            return session, "started", f"session {session}"
        case ev.Claimed(task, session):
            return session, "claimed", task
        case ev.ClaimRefused(session, reason=reason):
            return session, "refused", reason
        case ev.PushLanded(session, subject=subject):
            return session, "landed", f"{state.tip[:7]} {subject}"
        case ev.TaskDone(task, session, verified):
            return session, "done", task if verified else f"{task} (unverified)"
        case ev.PushRefused(session, message=message):
            causes = [line for line in message.splitlines() if line.startswith(("ERROR ", "CONFLICT "))]
            return session, "refused", causes[0] if causes else message.removeprefix("Refused: ")
        case ev.SessionEnded(session, outcome, detail) if outcome is not ev.Outcome.FINISHED:
            return session, "ended", f"{outcome}: {detail}"
        case ev.WorkRescued(session, ref):
            return session, "rescued", ref
        case ev.WorkspaceKept(session, place, reason):
            return session, "kept", f"its work could not be saved, and is in {place}: {reason}"
        case ev.Released(task, session):
            return session, "released", task
        case ev.TaskAdded(task, session):
            return session, "added", task.id
        case ev.TaskBlocked(task, reason):
            return None, "blocked", f"{task}: {reason}"
        case ev.Measured() if state.tests_passing or state.failing:
            return None, "tests", f"{state.tests_passing} pass, {len(state.failing)} fail"
        case ev.Verified(commit, audited) if audited:
            return None, "verified", f"{commit[:7]}, by the whole suite"
        case ev.Quarantined(flaky):
            return None, "flaky", f"quarantined: {', '.join(flaky)}"
        case ev.Steadied(tests):
            return None, "steady", f"out of quarantine: {', '.join(tests)}"
        case ev.Reverted(session, subject=subject, reason=reason):
            return session, "reverted", f"{subject}: {reason}"
        case ev.TaskReopened(task):
            return None, "reopened", task
        case ev.Retired(tests, reason):
            return None, "retired", f"{counted(len(tests), 'test')}, as {reason}: {', '.join(tests[:3])}"
        case ev.Paused() | ev.DiskLow() if wait := waiting(state):
            return None, "waiting", wait.line.removeprefix("Waiting").lstrip(": ")
        case ev.Resumed() | ev.DiskFreed():
            return None, "resumed", "the provider answers again" if isinstance(event, ev.Resumed) else "there is room"
        case ev.BudgetSpent(reason):
            return None, "budget", reason
        case ev.UserPushed(commit):
            return None, "merged", f"your commit {commit[:7]}"
        case ev.HostRefused(host, reason):
            return None, "refused", f"{host}: {reason}"
    return None


def _panel(seen: Overview, height: int) -> Group:
    tasks = seen.tasks
    bar = ProgressBar(total=max(1, tasks.total), completed=tasks.done)
    room = max(1, height - _LINES_BESIDE_AGENTS)
    more = f", {len(seen.agents) - room} not shown" if len(seen.agents) > room else ""
    footer = (
        f"{len(seen.agents)} working{more}, {seen.queued} at the gate ({seen.agent}; {seen.sandbox}). Ctrl-C stops."
    )
    wait = Text(one_line(seen.waiting.line) if seen.waiting else "", "yellow", no_wrap=True)
    return Group(bar, wait, Text(seen.progress, "bold"), agents_table(seen, room), Text(footer, "dim", no_wrap=True))


def agents_table(seen: Overview, room: int | None = None) -> Table:
    table = Table.grid(padding=(0, 2))
    for width in (9, 11, 6, None):
        table.add_column(no_wrap=True, min_width=width)
    for row in seen.agents[:room]:
        doing = Text(row.doing, "cyan" if row.doing == "at the gate" else "")
        table.add_row(row.agent, doing, duration(row.seconds), Text(one_line(row.task or "", 48)))
    return table
