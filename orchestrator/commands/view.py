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
from orchestrator.journal import events as ev
from orchestrator.journal.state import State
from orchestrator.journal.store import Journal
from orchestrator.supervisor.plan import Plan
from orchestrator.supervisor.supervisor import Supervisor
from orchestrator.text import duration, one_line
from orchestrator.views.overview import Overview, overview
from orchestrator.views.telling import tell

_STYLES = {"done": "green", "refused": "yellow", "blocked": "red", "kept": "red", "ended": "red", "claimed": "dim"}
_STYLES |= {"flaky": "yellow", "reverted": "red", "reopened": "yellow", "waiting": "yellow", "budget": "red"}
_STYLES |= {"asks": "magenta", "passed": "green", "failed": "yellow", "edit": "red"}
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
        if told := tell(event, self._state):
            session, verb, rest = told
            agent = self._state.sessions[session].agent if session else "swarm"
            line = Text.assemble(
                (time.strftime("%H:%M:%S "), "dim"), f"{agent:<10}", (f"{verb:<9}", _STYLES.get(verb, ""))
            )
            self._show(line.append(one_line(rest, 300)))

    def _show(self, line: Text) -> None:
        if not self._console.is_terminal:
            say(line.plain)
            return
        with suppress(OSError):  # a closed terminal must not end the run in the middle of a landing
            self._console.print(line, no_wrap=True, overflow="ellipsis")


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
