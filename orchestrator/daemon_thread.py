"""Runs calls that may never return. A `ThreadPoolExecutor` would wait for them when the process exits."""

import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")
_Job = tuple[Callable[[], Any], Future[Any]]


class DaemonThread:
    """One call at a time, in order. The thread ends once this object has been collected."""

    def __init__(self, name: str) -> None:
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        threading.Thread(target=_serve, args=(self._jobs,), name=name, daemon=True).start()
        weakref.finalize(self, self._jobs.put, None)

    def submit(self, call: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        self._jobs.put((call, future))
        return future


def _serve(jobs: SimpleQueue[_Job | None]) -> None:
    while job := jobs.get():
        _settle(*job)
        del job  # it may hold the thread's owner


def _settle(call: Callable[[], T], future: Future[T]) -> None:
    try:
        if future.set_running_or_notify_cancel():
            future.set_result(call())
    except BaseException as error:
        future.set_exception(error)
