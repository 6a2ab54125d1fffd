"""Keeps events in SQLite, synced to disk before anyone acts on them."""

import asyncio
import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import Any, get_args

from pydantic import TypeAdapter

from orchestrator.errors import SetupError, SwarmError
from orchestrator.journal import checkpoint
from orchestrator.journal.effects import apply
from orchestrator.journal.events import Event, GoalState, Interrupted, Slept, stored_name
from orchestrator.journal.state import State
from orchestrator.text import one_line

FORMAT = 3  # each only adds events and fields to the one before
SLEEP_SECONDS = 5

_PAGE_BYTES = 4096  # SQLite's default
_KINDS: dict[str, type[Event]] = {stored_name(kind): kind for kind in get_args(Event)}
_SCHEMA = f"""
BEGIN;
CREATE TABLE events (id INTEGER PRIMARY KEY, time REAL NOT NULL, kind TEXT NOT NULL, data TEXT NOT NULL);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Journal:
    """The writing side. Only the holder of the project's lock opens one."""

    def __init__(self, path: Path, known: State | None = None) -> None:
        self._path, self.state = path, read_state(path, known)
        self.listeners: list[Callable[[Event], None]] = []
        self.failure: SwarmError | None = None
        self._changed = asyncio.Event()
        self._awake: float | None = None  # when it last was
        self._database = sqlite3.connect(path)
        self._database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")
        if _format(self._database) == 0:
            self._database.executescript(_SCHEMA)
        self._database.execute(f"PRAGMA user_version = {FORMAT}")
        self._file = path.stat()
        if self.state.goal.state is GoalState.PURSUING:  # whoever wrote last has lost the lock without a word
            self.record(Interrupted())

    def record(self, *events: Event) -> None:
        """Store the events, all or none, and only then change the state."""
        self._notice_move()
        if self.failure:
            raise self.failure
        self._notice_sleep()
        now = time.time()
        rows = [(now, kind, _codec(kind).dump_json(e).decode()) for e in events for kind in [stored_name(type(e))]]
        try:
            with self._database:
                self._database.executemany("INSERT INTO events (time, kind, data) VALUES (?, ?, ?)", rows)
        except sqlite3.DatabaseError as error:
            raise self.fail(f"{self._path} cannot be written: {error}") from None
        for event in events:
            apply(self.state, event, now)
        for event in events:
            for listener in self.listeners:
                listener(event)
        if self.state.events % checkpoint.EVERY < len(events):
            checkpoint.save(self._path, self.state)
        self.wake()

    def fail(self, cause: str) -> SwarmError:
        """After a failed write only a restart can tell what stands, so the run ends, whoever catches this."""
        self._notice_move()
        self.failure = self.failure or SwarmError(f"{cause}. Free some space or mend the disk, and run again.")
        self.wake()
        return self.failure

    def seconds(self) -> float:
        """Of running time, up to now."""
        self._notice_sleep()
        return self.state.seconds_at(time.time())

    async def keep_awake(self) -> None:
        """Until cancelled. A gap in this beat is time that the machine spent asleep."""
        try:
            self._awake = time.time()
            while True:
                await asyncio.sleep(1)
                self._notice_move()
                self._notice_sleep()
        finally:
            self._awake = None

    def _notice_move(self) -> None:
        """The open file moves with its folder, and would go on recording what was done at paths that lead nowhere."""
        with suppress(OSError):
            if self.failure or os.path.samestat(self._file, self._path.stat()):
                return
        self.failure = SwarmError(f"{self._path} was moved or deleted during the run. Run again where the project is.")
        self.wake()

    def _notice_sleep(self) -> None:
        if self._awake:
            since, self._awake = self._awake, time.time()
            if self._awake - since > SLEEP_SECONDS:
                self.record(Slept(since))

    def wake(self) -> None:
        """Have all who wait for a change look again."""
        self._changed.set()
        self._changed = asyncio.Event()

    def next_change(self) -> asyncio.Event:
        """Set by the next `record`. Take it before looking at the state, and no change is missed."""
        return self._changed

    async def until(self, condition: Callable[[], object]) -> None:
        while not condition():
            await self._changed.wait()

    def close(self) -> None:
        self._database.close()


def read_events(path: Path, after: int = 0, kinds: Sequence[type] = ()) -> Iterator[tuple[float, Event]]:
    """Every event but the first `after`, or those of some kinds, with their times. Safe while a supervisor writes."""
    names = [stored_name(kind) for kind in kinds]
    narrowed = f"AND kind IN ({', '.join('?' * len(names))})" if names else ""
    for _, when, event, _ in _rows(path, f"id > ? {narrowed} ORDER BY id", (after, *names), None if names else after):
        yield when, event


def last_event(path: Path, kinds: Sequence[type]) -> Event | None:
    names = [stored_name(kind) for kind in kinds]
    found = list(_rows(path, f"kind IN ({', '.join('?' * len(names))}) ORDER BY id DESC LIMIT 1", names))
    return found[0][2] if found else None


def read_rows(path: Path, after: int) -> Iterator[tuple[int, float, str, str]]:
    """As they are stored: number, time, kind, and the fields in JSON."""
    for number, when, event, data in _rows(path, "id > ? ORDER BY id", (after,), after):
        yield number, when, stored_name(type(event)), data


def read_state(path: Path, known: State | None = None) -> State:
    """A state that is `known` from an earlier reading is brought up to date, in place."""
    state = known or checkpoint.load(path) or State()
    if not has_event(path, state.events, state.time):
        state = State()  # it was of another journal
    stored = state.events
    for when, event in read_events(path, after=stored):
        try:
            apply(state, event, when)
        except LookupError as error:
            raise _damaged(path, f"event {state.events} does not fit those before it") from error
    if state.events - stored >= checkpoint.EVERY:
        checkpoint.save(path, state)
    return state


def has_event(path: Path, number: int, time: float) -> bool:
    """Whether this is still the journal that such an event was read from."""
    return not number or list(_select(path, "time FROM events WHERE id = ?", number)) == [(time,)]


def _rows(
    path: Path, condition: str, values: Sequence[object], previous: int | None = None
) -> Iterator[tuple[int, float, Event, str]]:
    """SQLite reads a damaged page as rows of nothing, or as fewer. With `previous`, the rows must count on from it."""
    for number, when, kind, data in _select(path, f"id, time, kind, data FROM events WHERE {condition}", *values):
        if previous is not None and number != (previous := previous + 1):
            raise _damaged(path, f"event {previous} is missing")
        try:
            row = number, float(when), _codec(kind).validate_json(data), data
        except (KeyError, TypeError, ValueError):
            raise _damaged(path, f"event {number} is damaged") from None
        yield row


def _select(path: Path, query: str, *values: object) -> Iterator[Any]:
    if not path.exists():
        return
    if _is_cut(path):
        raise _damaged(path, "it is cut short")
    try:
        with closing(sqlite3.connect(path)) as database:
            if (found := _format(database)) > FORMAT:
                raise SetupError(f"{path} has format {found}, and this swarm reads up to {FORMAT}. Upgrade swarm.")
            if found:
                yield from database.execute(f"SELECT {query}", values)
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        raise _damaged(path, one_line(str(error), 100)) from None


def _is_cut(path: Path) -> bool:
    """In the middle of a page, which no write-ahead log may yet complete."""
    with suppress(FileNotFoundError):
        if path.with_name(f"{path.name}-wal").stat().st_size:
            return False
    return path.stat().st_size % _PAGE_BYTES != 0


def _damaged(path: Path, cause: str) -> SwarmError:
    return SwarmError(
        f"{path} cannot be read: {cause}. Restore it, or move {path.name}* out of {path.parent.name}/. "
        "swarm then goes on from the team's branch, which has all landed work."
    )


def _format(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


@cache
def _codec(kind: str) -> TypeAdapter[Event]:
    return TypeAdapter(_KINDS[kind])
