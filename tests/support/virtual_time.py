"""An event loop whose clock jumps to the next timer, so that hours of simulated waiting take no time."""

import asyncio
import selectors


class _Jumping(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "everything waits, and nothing will happen"
        self.now += timeout
        return super().select(0)


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._jumping = _Jumping()
        super().__init__(self._jumping)

    def time(self):
        return self._jumping.now

    def run_in_executor(self, executor, function, *arguments):
        """At once, since the clock would not wait for a thread."""
        future = self.create_future()
        future.set_result(function(*arguments))
        return future


def run(coroutine):
    with asyncio.Runner(loop_factory=_Loop) as runner:
        return runner.run(coroutine)
