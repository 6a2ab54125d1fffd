"""What `gate.workers: auto` comes to."""

import asyncio
from types import SimpleNamespace

import pytest

from orchestrator.config.schema import Config
from orchestrator.rules.ratchet import Timing
from orchestrator.rules.workers import Headroom, cores_used, worker_count
from orchestrator.sandbox.contract import SandboxError
from orchestrator.supervisor.gate_workers import SAMPLES_KEPT, GateWorkers

GB = 1024**3
SLEEPS = Timing(startup=1, suite=12, divisible=12, cpu=2.5)
ONE_CORE = Timing(startup=5, suite=595, divisible=595, cpu=590)


@pytest.mark.parametrize(
    ("headroom", "timing", "count"),
    [
        (Headroom(2, 0.2), SLEEPS, 5),
        (Headroom(2, 2), SLEEPS, 8),
        (Headroom(2, 1.9), Timing(suite=100, cpu=190), 1),
        (Headroom(2, 0), ONE_CORE, 1),
        (Headroom(16, 6), ONE_CORE, 6),
        (Headroom(16, 15), Timing(suite=100, cpu=400), 3),
        (Headroom(16, 15, 9 * GB, 2 * GB), ONE_CORE, 2),
        (Headroom(16, 15, 0), SLEEPS, 1),
        (Headroom(0.5, 0), SLEEPS, 2),
        (Headroom(256, 256), SLEEPS, 32),
        (Headroom(sandboxes=7), ONE_CORE, 7),
        (Headroom(16, 16), Timing(suite=600), 1),
        (Headroom(16, 16), Timing(), 1),
    ],
)
def test_the_count_follows_what_is_free_and_what_a_run_takes(headroom, timing, count):
    assert worker_count(headroom, cores_used(timing), present=1) == count


class Sampled:
    def __init__(self, workers="auto"):
        self.wakes = []
        config = Config.model_validate({"agent": {"cli": "claude"}, "gate": {"workers": workers}})
        self.workers = GateWorkers(SimpleNamespace(config=config), self._sample, lambda: self.wakes.append(1))

    async def _sample(self):
        if isinstance(self._next, Exception):
            raise self._next
        return self._next

    def counts(self, samples, timing=ONE_CORE):
        found = []
        for self._next in samples:
            asyncio.run(self.workers.take_a_sample())
            found.append(self.workers.count(timing))
        return found


def test_noise_and_bursts_change_nothing_and_a_lasting_change_wakes_the_gate():
    gate = Sampled()
    assert set(gate.counts([Headroom(8, 4.1)] * SAMPLES_KEPT)) == {4}
    noisy = [Headroom(8, free) for free in (3.6, 4.4, 0, 3.5, 8, 3.7) * 10]
    assert set(gate.counts([*noisy, SandboxError("the engine stumbled"), None])) == {4} and len(gate.wakes) == 1

    assert gate.counts([Headroom(8, 2.1)] * SAMPLES_KEPT)[-1] == 2 and len(gate.wakes) == 2
    assert gate.counts([Headroom(8, 2.1, GB, GB), Headroom(8, 2.1, 64 * GB, GB)]) == [1, 1]


def test_one_run_that_was_starved_of_cpu_is_not_taken_for_a_suite_that_waits():
    gate = Sampled()
    assert gate.counts([Headroom(2, 0)]) == gate.counts([Headroom(2, 0)], Timing(suite=2400, cpu=590)) == [1]


def test_a_back_end_that_does_not_say_gets_one_unless_the_user_gives_a_number():
    assert Sampled().counts([None], SLEEPS) == [1] and Sampled(3).counts([None, Headroom(1, 0, 0)]) == [3, 3]
