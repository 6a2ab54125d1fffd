"""Runs shell commands against a clock, and ends everything that they started."""

import itertools
import math
import os
import select
import shutil
import signal
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from test_harness.templates import fill, plain_words, shell_script, variable
from test_harness.usage import cpu_seconds, describe_usage

Sink = Callable[[bytes], None]

_CHECK_SECONDS = 0.05
_DRAIN_SECONDS = 1.0
#: Every descendant inherits this variable, so it is found even after leaving its session and losing its parent.
_MARK = f"HARNESS_TREE_{os.getpid()}".encode()
_serials = itertools.count()
_stopping = threading.Event()


class Stopped(Exception):
    """harness itself is ending, so the command was cut short and has no result."""


class Exit(NamedTuple):
    """How a command ended. `status` is negative when a signal ended the process that harness started."""

    status: int
    seconds: float
    timed_out: bool = False
    #: The CPU time and the load, if it timed out.
    usage: str = ""

    @property
    def ok(self) -> bool:
        return self.status == 0 and not self.timed_out

    @property
    def signal(self) -> signal.Signals | None:
        """A shell reports its child's death by signal N as status 128 + N."""
        number = -self.status if self.status < 0 else self.status - 128
        return signal.Signals(number) if 0 < number < 32 else None

    def __str__(self) -> str:
        if self.timed_out:
            return f"timed out after {self.seconds:g}s"
        return f"killed by {self.signal.name}" if self.signal else f"exit {self.status}"


class Shell:
    """Runs commands with `sh` in the current folder. Threads may share one."""

    def __init__(self, env: Iterable[tuple[str, str]] = ()) -> None:
        added = [("PWD", os.getcwd()), *env]
        self._env = {**os.environb, **{os.fsencode(name): os.fsencode(value) for name, value in added}}
        self._locate = cache(partial(shutil.which, path=os.fsdecode(self._env.get(b"PATH", os.defpath))))

    def run(
        self,
        command: str,
        timeout: float,
        stdout: Sink,
        stderr: Sink | None = None,
        *,
        values: Mapping[str, str] | None = None,
        arguments: Sequence[str] = (),
        stdin: int | None = None,
    ) -> Exit:
        """Run `command` with its placeholders filled from `values` and `arguments` added at its end.

        Without `stderr`, both streams go to `stdout` in the order in which they were written.
        """
        values = values or {}
        mark = b"%d" % next(_serials)
        env = {**self._env, _MARK: mark, **{variable(k).encode(): os.fsencode(v) for k, v in values.items()}}
        sinks = [stdout, stderr] if stderr else [stdout]
        pipes = [os.pipe() for _ in sinks]
        started = time.monotonic()
        try:
            try:
                spawn = partial(_spawn, env=env, stdin=stdin, stdout=pipes[0][1], stderr=pipes[-1][1])
                pid = self._start(spawn, command, values, arguments)
            finally:
                for _, writer in pipes:
                    os.close(writer)
            readers = {reader: sink for (reader, _), sink in zip(pipes, sinks, strict=True)}
            status, cpu = _follow(pid, mark, readers, started + timeout)
        finally:
            for reader, _ in pipes:
                os.close(reader)
        if _stopping.is_set():
            raise Stopped
        if status is None:
            return Exit(-signal.SIGKILL, timeout, timed_out=True, usage=describe_usage(cpu))
        return Exit(status, time.monotonic() - started)

    def _start(
        self, spawn: Callable[[str, list[str]], int], command: str, values: Mapping[str, str], arguments: Sequence[str]
    ) -> int:
        """Like make, do without the shell where it would add nothing but a second process to every case."""
        if (words := plain_words(command)) and (program := self._locate(words[0])):
            with suppress(OSError):  # a script with no #! line, say, which the shell knows what to do with
                return spawn(program, [*(fill(word, values) for word in words), *arguments])
        script = shell_script(command, tuple(values)) + (' "$@"' if arguments else "")
        return spawn("/bin/sh", ["sh", "-c", script, "sh", *arguments])


def stop_all() -> None:
    """Make every thread end its command and raise `Stopped`."""
    _stopping.set()


def cpu_share(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The processors that this sandbox may use, which can be far fewer than it sees."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            quota, period = (int(word) for name in names for word in (cgroup / name).read_text().split())
            if quota > 0:
                return min(count, math.ceil(quota / period))
    return count


def _spawn(program: str, argv: list[str], env: dict[bytes, bytes], stdin: int | None, stdout: int, stderr: int) -> int:
    streams = [
        (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0) if stdin is None else (os.POSIX_SPAWN_DUP2, stdin, 0),
        (os.POSIX_SPAWN_DUP2, stdout, 1),
        (os.POSIX_SPAWN_DUP2, stderr, 2),
    ]
    ignored_by_python = (signal.SIGPIPE, signal.SIGXFSZ)
    spawn = partial(os.posix_spawn, program, argv, env, file_actions=streams, setsigdef=ignored_by_python)
    try:
        return spawn(setsid=True)
    except NotImplementedError:  # conda's Pythons are built for a C library that lacks it
        return spawn(setpgroup=0)


def _follow(pid: int, mark: bytes, readers: dict[int, Sink], deadline: float) -> tuple[int | None, float]:
    """Pass on the output until the shell exits, and return its status: None if the deadline came first.

    With it comes the CPU time of what had to be killed.
    """
    status, cpu = None, 0.0
    pause = 0.00005
    try:
        while status is None and not _stopping.is_set() and (left := deadline - time.monotonic()) > 0:
            _pump(readers, min(left, _CHECK_SECONDS))
            ended, raw = os.waitpid(pid, os.WNOHANG)
            if ended:
                status = os.waitstatus_to_exitcode(raw)
            elif not readers:
                time.sleep(pause)
                pause = min(2 * pause, _CHECK_SECONDS)
        if status is not None:
            _kill(-pid)
            _pump(readers, _CHECK_SECONDS)
    finally:
        if status is None or readers:
            cpu = _kill_tree(pid, mark)
        if status is None:
            os.waitpid(pid, 0)
    _pump(readers, _DRAIN_SECONDS)
    return status, cpu


def _pump(readers: dict[int, Sink], seconds: float) -> None:
    """Copy from the pipes to their sinks for so long, or until all have closed. Closed ones leave `readers`."""
    if not readers:
        return
    until = time.monotonic() + seconds
    poll = select.poll()
    for reader in readers:
        poll.register(reader, select.POLLIN)
    while readers and (left := until - time.monotonic()) > 0:
        for reader, event in poll.poll(1000 * left):
            if event != select.POLLHUP and (chunk := os.read(reader, 1 << 16)):
                readers[reader](chunk)
            else:
                poll.unregister(reader)
                del readers[reader]


def _kill_tree(leader: int, mark: bytes) -> float:
    """Freeze the tree before killing it, so that nothing forks or loses its parent while it is being found."""
    frozen: set[int] = set()
    while fresh := _members(leader, mark, frozen) - frozen:
        for pid in fresh:
            _kill(pid, signal.SIGSTOP)
        frozen |= fresh
    cpu = cpu_seconds(frozen)
    for pid in (-leader, *frozen):
        _kill(pid)
    return cpu


def _members(leader: int, mark: bytes, known: set[int]) -> set[int]:
    """Processes in the leader's session, marked as its descendants, or children of `known`. Empty without /proc."""
    found = set()
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, ValueError):
            _, parent, _, session = (folder / "stat").read_bytes().rpartition(b")")[2].split()[:4]
            related = int(session) == leader or int(parent) in known
            if related or _MARK + b"=" + mark in (folder / "environ").read_bytes().split(b"\0"):
                found.add(int(folder.name))
    return found


def _kill(pid: int, how: signal.Signals = signal.SIGKILL) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(pid, how)
