"""The queue behind a ten-minute suite: stacks in flight, early failures, hangs. The runner and time are simulated."""

import asyncio
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.journal import events as ev
from orchestrator.rules import queue
from orchestrator.rules.ratchet import CaseResult
from orchestrator.tasks import Task
from tests.gate.test_queue import SEEDED, TOUCHED, check_one_verdict_each
from tests.support.simulated_gate import STALE, TIMEOUT, Push, World, play

SUITE = 600
START = SUITE + 10  # the branch has been measured by then
MANY = [f"t{number}" for number in range(200)]


def slow(**more):
    return World(seconds=SUITE, tests=MANY, **more)


class Indivisible(World):
    """Like a plain command, it tells nothing until it ends."""

    async def run(self, job):
        rounds = await super().run(replace(job, watch=None))
        return [replace(report, timing=replace(report.timing, divisible=0)) for report in rounds]


@st.composite
def pushes(draw):
    kinds = st.sampled_from(("good",) * 6 + ("breaks", "deletes", "left", "right", "edits", "crashes", "hangs"))
    times = st.sampled_from([0, 0, 100, 200, 350, 700, 1500])
    count = draw(st.integers(2, 9))
    builds_on = [draw(st.none() | st.integers(0, n - 1)) if n else None for n in range(count)]
    found = [Push(draw(kinds), draw(st.sampled_from(TOUCHED)), START + draw(times), on) for on in builds_on]
    return [push._replace(kind="good") if push.kind == "edits" and push.on is not None else push for push in found]


@SEEDED
@given(st.sampled_from([World, Indivisible]), pushes(), st.sampled_from([1, 2, 4, 9]))
def test_only_trees_that_passed_a_whole_run_land_and_dependants_only_after_what_they_need(kind, pushes, workers):
    world = kind(seconds=SUITE, tests=MANY)
    with tempfile.TemporaryDirectory() as folder:
        played = play(Path(folder), world, pushes, workers)
        passed = {world.files(job.commit) - {"current_tasks"} for job in world.finished if job.tests is None}

    assert set(played.trees) <= passed and not any(map(world.faults, played.trees))
    assert world.most_at_once <= workers
    check_one_verdict_each(played)
    final = played.trees[-1]
    for push, name, is_in, time in zip(pushes, played.names, played.accepted, played.times, strict=True):
        may_land = push.on is None or played.accepted[push.on]
        assert not is_in or (name in final and may_land and (push.on is None or time >= played.times[push.on]))
        assert is_in or not may_land or world.faults(final | {name}) or name in final, f"{name} was good"


def test_a_dependant_lands_behind_the_mended_work_and_brings_none_of_the_refused(tmp_path):
    async def mend(gate, journal):
        await journal.until(lambda: journal.state.backlog.handovers.get("task0"))
        commit = world.repository.commit_with(journal.state.git.tip, {"mended": b""}, "Mend")
        gate.submit(replace(refused[0], commit=commit))

    async def meanwhile(gate, journal):
        submit = gate.submit
        gate.submit = lambda request: refused.append(request) or submit(request)
        gate.withdraw = lambda *_: asyncio.sleep(0)
        await mend(gate, journal)

    world, refused = slow(), []
    played = play(tmp_path, world, [("breaks", "t0", START), ("good", "t0", START, 0)], meanwhile=meanwhile)

    assert played.accepted == [False, True] and played.trees[-1] == {"mended", "good.t0.1"}


def test_a_failure_ends_the_run_early_and_the_next_begins_with_what_was_not_run(tmp_path):
    world = slow()
    played = play(tmp_path, world, [("good", "t0", 0), ("breaks", "t20", 0)])

    assert played.times[1] < START + SUITE / 4 and "stopped at the first failures" in played.verdicts[1].message
    _, cut_short, last = (job for job in world.jobs if job.tests is None)
    assert not any(job is cut_short for job in world.finished)
    assert last.first[0] == "t20" and "t199" in last.first and "t0" not in last.first


@pytest.mark.parametrize("kind", [World, Indivisible])
def test_all_culprits_of_a_stack_are_found_for_the_price_of_one_more_run(tmp_path, kind):
    culprits = {5: "t190", 21: "t30", 40: "t120", 63: "t75"}
    pushes = [("breaks", culprits[n]) if n in culprits else ("good", "t0") for n in range(64)]
    played = play(tmp_path, kind(seconds=SUITE, tests=MANY), pushes)

    assert played.accepted == [n not in culprits for n in range(64)]
    assert max(played.times) - SUITE < 2.5 * SUITE


def test_a_culprit_that_hides_behind_another_is_found_before_the_next_whole_run(tmp_path):
    class Silent(World):
        async def run(self, job):
            return await super().run(replace(job, watch=None))

    world = Silent(seconds=SUITE, tests=MANY)
    played = play(tmp_path, world, [("breaks", "t1"), ("good", "t0"), ("breaks", "t1"), ("good", "t0")])

    assert played.accepted == [False, True, False, True]
    assert sum(job.tests is None for job in world.jobs) == 3


def test_a_push_is_tested_ahead_on_top_of_the_stack_in_flight(tmp_path):
    pushes = [("good", "t0", START), ("good", "t0", START + SUITE / 2)]
    played = play(tmp_path, Indivisible(seconds=SUITE), pushes, workers=2)

    assert played.times == pytest.approx([START + SUITE, START + 1.5 * SUITE], abs=10)


def test_workers_share_a_suite_that_can_be_split(tmp_path):
    assert play(tmp_path, slow(), [("good", "t0", START)], workers=4).times[0] == pytest.approx(
        START + SUITE / 4, abs=5
    )


def test_a_test_that_fails_in_a_shard_ends_the_sharding_and_nobody_is_blamed(tmp_path):
    world = slow(needs_company=("t3",))
    played = play(tmp_path, world, [("good", "t0", START), ("good", "t0", 20 * SUITE)], workers=4)

    assert played.accepted == [True, True] and "t3" in played.state.tests.passing
    assert not played.state.tests.quarantined and world.jobs[-1].shards == 1


@pytest.mark.parametrize("place", [0, 7, 15])
def test_a_hanging_push_holds_the_others_for_less_than_two_timeouts(tmp_path, place):
    played = play(tmp_path, World(seconds=60), [("hangs" if n == place else "good", "t0", 100) for n in range(16)])

    assert played.accepted == [n != place for n in range(16)] and "gate.timeout" in played.verdicts[place].message
    assert max(time for n, time in enumerate(played.times) if n != place) < 100 + 2 * TIMEOUT


def test_a_slow_suite_s_flaky_tests_do_not_blame_a_good_push(tmp_path):
    class Whole(World):
        async def run(self, job):
            await asyncio.sleep(SUITE if job.tests else 0)
            return (await super().run(job))[:1]

    played = play(tmp_path, Whole(flaky={"t1": 2, "t2": 3, "t3": 4}, seconds=SUITE), [("good", "t0", 0)])

    assert played.accepted == [True] and played.state.tests.quarantined


def test_a_push_on_which_the_results_never_settle_is_refused_with_that_reason(tmp_path):
    class Restless(World):
        async def run(self, job):
            """Each measurement finds that another test passes, which fails in every later run."""
            lucky = MANY[sum(earlier.is_cold for earlier in [*self.jobs, job]) // 2] if job.is_cold else None
            rounds = await super().run(job)
            return [
                replace(
                    report, results=tuple(r if r.id == lucky else CaseResult(r.id, "failed") for r in report.results)
                )
                for report in rounds
            ]

    played = play(tmp_path, Restless(tests=MANY), [("good", "t0", 10)])

    assert played.accepted == [False] and f"{queue.MAX_RUNS} test runs in a row" in played.verdicts[0].message


@pytest.mark.parametrize("sample", ["100%", "40%"])
def test_what_passes_only_with_the_build_cache_is_traced_and_reverted_by_the_periodic_check(tmp_path, sample):
    pushes = [("good", "t0", 10), (STALE, "t1", 20), ("good", "t0", 30), ("good", "t0", 1000)]
    played = play(tmp_path, World(), pushes, sample=sample)

    assert played.accepted == [True] * 4 and played.trees[-1] == {"good.t0.0", "good.t0.2", "good.t0.3"}
    assert [revert.session for revert in played.state.tests.reverts] == [2]


@pytest.mark.parametrize(("kind", "cold_runs"), [("good", 2), (STALE, None)])
@pytest.mark.parametrize("workers", [1, 8])
def test_the_last_cold_check_starts_beside_the_last_stack_and_still_decides(tmp_path, kind, cold_runs, workers):
    async def list_the_work(gate, journal):
        journal.record(ev.TasksListed((Task("task0", "Task"), Task("task1", "Task"))))
        await journal.until(lambda: len(journal.state.backlog.done) == 2)
        cold_at_the_landing.append(sum(job.is_cold for job in world.jobs))

    world, cold_at_the_landing = slow(), []
    pushes = [("good", "t0", START), (kind, "t1", START + 1, 0)]
    played = play(tmp_path, world, pushes, workers=workers, meanwhile=list_the_work, checks_cold=True)

    assert played.accepted == [True, True] and cold_at_the_landing == [2]
    if cold_runs:
        assert sum(job.is_cold for job in world.jobs) == cold_runs and not played.state.tests.unchecked
    else:
        assert [revert.session for revert in played.state.tests.reverts] == [2]


def test_a_cold_failure_that_no_revert_mends_is_measured_and_the_goal_is_not_achieved(tmp_path):
    played = play(tmp_path, World(), [(STALE, "t1", 10), (STALE, "t1", 10)], checks_cold=True)

    assert played.state.tests.failing == {"t1"} and not played.state.tests.reverts


def test_a_revert_waits_while_the_team_is_paused(tmp_path):
    async def pause(gate, journal):
        await asyncio.sleep(20)
        journal.record(ev.TeamPaused())
        await asyncio.sleep(500)
        journal.record(ev.TeamResumed())

    played = play(tmp_path, World(), [(STALE, "t1", 10), ("good", "t0", 1000)], meanwhile=pause)

    kinds = [type(event) for event in played.events]
    assert kinds.index(ev.TeamResumed) < kinds.index(ev.Reverted)


def test_a_quarantined_test_that_never_passes_any_more_counts_as_failing(tmp_path):
    async def quarantine(gate, journal):
        await journal.until(lambda: journal.state.tests.is_measured)
        journal.record(ev.Quarantined({"t1": "no"}))

    played = play(tmp_path, World(), [("breaks", "t1", 10)], meanwhile=quarantine, checks_cold=True)

    assert played.state.tests.failing == {"t1"} and not played.state.tests.quarantined


def test_notes_that_fail_a_test_are_withheld_and_the_pushes_beside_them_land(tmp_path):
    async def write_notes(gate, journal):
        await gate.land_notes("Notes", {"good.notes": b""})
        await asyncio.sleep(99 - asyncio.get_running_loop().time())
        await gate.land_notes("Notes", {"breaks.t1.notes": b""})

    played = play(tmp_path, World(), [("good", "t0", 100), ("good", "t0", 200)], meanwhile=write_notes)

    assert played.trees[-1] == {"good.notes", "good.t0.0", "good.t0.1"}
    assert played.state.tests.withheld == {ev.NOTES: "ERROR t1: no"}


def test_a_stream_of_the_users_pushes_lets_the_team_land_and_only_on_tested_trees(tmp_path):
    async def keep_pushing(gate, journal):
        commit = journal.state.git.base
        await asyncio.sleep(START)
        for number in range(12):
            await asyncio.sleep(SUITE / 3)
            commit = world.repository.commit_with(commit, {f"good.user.{number}": b""}, "User")
            await gate.user_pushes.land(commit, is_branch_tip=True, wait=1)

    world = slow()
    played = play(tmp_path, world, [("good", "t0", START), ("good", "t0", START + 6 * SUITE)], meanwhile=keep_pushing)

    assert played.times[0] < START + 2 * SUITE and len(played.trees[-1]) == 14
    landed = next(tree for tree in played.trees if "good.t0.0" in tree)
    assert landed in {world.files(job.commit) for job in world.finished}
