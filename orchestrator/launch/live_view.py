"""Shows a run as it goes: a line for each event, and on a terminal a live table below them."""

import asyncio
import gc
import logging
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from rich.console import Console
from rich.live import Live
from rich.text import Text

from orchestrator.concurrency import alongside
from orchestrator.journal import events as ev
from orchestrator.journal.state import State
from orchestrator.journal.store import Journal
from orchestrator.project import Project
from orchestrator.supervisor.run_spec import RunSpec
from orchestrator.supervisor.supervisor import STOP_SIGNALS, Supervisor
from orchestrator.terminal import say
from orchestrator.text import one_line
from orchestrator.views.event_text import event_text
from orchestrator.views.overview import overview
from orchestrator.views.panel import panel

_STYLES = {"done": "green", "refused": "yellow", "blocked": "red", "kept": "red", "ended": "red", "claimed": "dim"}
_STYLES |= {"flaky": "yellow", "reverted": "red", "reopened": "yellow", "waiting": "yellow", "budget": "red"}
_STYLES |= {"asks": "magenta", "passed": "green", "failed": "yellow", "edit": "red", "fallback": "yellow"}
_LINES_FOR_EVENTS = 3
_GC_THRESHOLD = 10_000

_log = logging.getLogger(__name__)


def watch_run(
    run_spec: RunSpec,
    is_quiet: bool = False,
    listener: Callable[[ev.Event, State], None] | None = None,
    state: State | None = None,
) -> State:
    """Supervise the run to its end, in view of the user."""
    view = _View(run_spec.project)

    def attach(journal: Journal) -> None:
        if listener:
            journal.listeners.append(lambda event: listener(event, journal.state))
        if not is_quiet:
            view.follow(journal)

    async def run() -> State:
        async with alongside(*([] if is_quiet else [view.draw()])):
            return await Supervisor(run_spec, attach, state).supervise()

    with _signal_handlers_restored(), _fewer_garbage_collections():
        return asyncio.run(run())


@contextmanager
def _signal_handlers_restored() -> Iterator[None]:
    """An event loop that closes puts back the defaults, and not the handlers of the program that called us."""
    is_main = threading.current_thread() is threading.main_thread()
    found = {number: signal.getsignal(number) for number in STOP_SIGNALS if is_main}
    try:
        yield
    finally:
        for number, handler in found.items():
            if handler is not None:  # one that was set from C cannot be set from here
                signal.signal(number, handler)


@contextmanager
def _fewer_garbage_collections() -> Iterator[None]:
    """At Python 3.11's threshold, they take a third of the event loop's time under 1,000 agents."""
    found = gc.get_threshold()
    gc.set_threshold(max(found[0], _GC_THRESHOLD))
    try:
        yield
    finally:
        gc.set_threshold(*found)


class _View:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._console = Console(highlight=False)
        self._state: State | None = None

    def follow(self, journal: Journal) -> None:
        self._state = journal.state
        journal.listeners.append(self._print)

    async def draw(self) -> None:
        try:
            if self._console.is_terminal:
                await self._keep_drawing()
        except Exception:
            _log.exception("The live table failed. The run goes on without it.")

    async def _keep_drawing(self) -> None:
        with suppress(OSError), Live(console=self._console, auto_refresh=False, transient=True) as live:
            while True:
                if self._state:
                    seen, (width, height) = overview(self._state, True, time.time()), self._console.size
                    live.update(
                        panel(seen, self._project.logs, width, height - _LINES_FOR_EVENTS, "Ctrl-C stops."),
                        refresh=True,
                    )
                await asyncio.sleep(0.5)

    def _print(self, event: ev.Event) -> None:
        assert self._state
        if told := event_text(event, self._state):
            session, verb, rest = told
            agent = self._state.team.sessions[session].agent if session else "swarm"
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
