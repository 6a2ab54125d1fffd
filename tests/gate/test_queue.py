"""The queue's rules, under any order of pushes, failures and flakes. The test runner is simulated."""

import os
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.door.tokens import PushStatus
from orchestrator.journal import events as ev
from orchestrator.rules.ratchet import SuiteReport
from orchestrator.sandbox.contract import SandboxError
from tests.support.simulated_gate import BAD, KINDS, TESTS, World, play

SEEDED = settings(
    max_examples=int(os.environ.get("QUEUE_EXAMPLES", 15)), derandomize=True, deadline=None, database=None
)
TOUCHED, ODD = TESTS[:3], TESTS[3:]


def pushes_of(kinds, tests=TOUCHED):
    push = st.tuples(st.sampled_from(("good",) * 3 + kinds), st.sampled_from(tests), st.sampled_from([0, 0, 0, 2, 9]))
    return st.lists(push, min_size=2, max_size=8)


worlds = st.builds(
    World,
    flaky=st.dictionaries(st.sampled_from(ODD[:2]), st.integers(2, 7)),
    stumbles=st.lists(st.integers(2, 20), max_size=1),
    needs_company=st.sampled_from([(), (), ODD[2:]]),
)


def check_one_verdict_each(played):
    verdicts = Counter(e.session for e in played.events if isinstance(e, ev.PushLanded | ev.PushRefused))
    assert verdicts == dict.fromkeys(range(1, len(played.names) + 1), 1)
    landed = {e.session for e in played.events if isinstance(e, ev.PushLanded)}
    assert landed == {n for n, verdict in enumerate(played.verdicts, 1) if verdict.answer is PushStatus.ACCEPTED}


def check_good_work_is_in(played, world):
    """A push is left out only if it is wrong, or clashes with one that is in."""
    final = played.trees[-1]
    for name in set(played.names) - final:
        assert world.faults(final | {name}), f"{name} was good"
    edits = [n for n, v in zip(played.names, played.verdicts, strict=True) if v.answer is PushStatus.ACCEPTED]
    assert len(edits) == len(set(edits))


@SEEDED
@given(worlds, pushes_of(KINDS), st.sampled_from([1, 3, 64, 64]))
def test_every_landed_tree_is_green_every_good_push_lands_and_each_gets_one_verdict(world, pushes, batch):
    with tempfile.TemporaryDirectory() as folder:
        played = play(Path(folder), world, pushes, batch=batch)
        tested = {world.files(job.commit) for job in world.jobs if job.tests is None}

    assert not any(map(world.faults, played.trees))
    assert set(played.trees) <= tested
    check_good_work_is_in(played, world)
    check_one_verdict_each(played)
    assert set(played.state.tests.passing) == set(TESTS) and set(played.state.tests.quarantined) <= set(world.flaky)


@SEEDED
@given(worlds, pushes_of(("edits", "breaks", "deletes", "pollutes")), st.sampled_from(["1%", "40%"]))
def test_behind_a_sample_every_verified_tree_is_green_and_good_work_stays(world, pushes, sample):
    pushes = list(
        {(test if kind in BAD else n): (kind, test, at) for n, (kind, test, at) in enumerate(pushes)}.values()
    )
    with tempfile.TemporaryDirectory() as folder:
        played = play(Path(folder), world, pushes, sample=sample)
        verified = [world.files(event.commit) for event in played.events if isinstance(event, ev.Verified)]

    assert not any(map(world.faults, verified))
    assert verified[-1] == played.trees[-1]
    check_good_work_is_in(played, world)
    check_one_verdict_each(played)


@pytest.mark.parametrize("kind", ["deletes", "breaks"])
@pytest.mark.parametrize("period", [2, 3, 7])
def test_that_a_test_is_flaky_is_no_licence_to_remove_or_break_it(tmp_path, kind, period):
    world = World(flaky={"t0": period})
    played = play(tmp_path, world, [("good", "t1", 0), (kind, "t0", 0), ("good", "t1", 0)])

    assert [verdict.answer for verdict in played.verdicts] == [
        PushStatus.ACCEPTED,
        PushStatus.REFUSED,
        PushStatus.ACCEPTED,
    ]
    assert "t0" in played.state.tests.passing


def test_a_doubted_test_that_passes_only_in_company_does_not_hold_the_queue(tmp_path):
    pushes = [("good", "t1", 0), ("breaks", "t0", 0), ("breaks", "t5", 0)]

    assert play(tmp_path, World(needs_company=("t5",)), pushes).trees[-1] == {"good.t1.0"}


@pytest.mark.parametrize("how", ["failed", "breakdown"])
def test_what_goes_wrong_only_with_the_build_cache_is_no_pushs_fault(tmp_path, how):
    class Spoiled(World):
        async def run(self, job):
            rounds = await super().run(job)
            if job.is_cold or not rounds[0].results:
                return rounds
            results = tuple(replace(r, status="failed") if r.id == "t0" else r for r in rounds[0].results)
            return [SuiteReport(results) if how == "failed" else SuiteReport(breakdown="it hangs")]

    played = play(tmp_path, Spoiled(), [("good", "t1", 0), ("breaks", "t1", 0)])

    assert played.trees[-1] == {"good.t1.0"}
    assert list(played.state.tests.quarantined) == (["t0"] if how == "failed" else [])


def test_a_sampled_push_is_not_reverted_for_a_sandbox_that_broke_down_twice(tmp_path):
    class Unlucky(World):
        async def run(self, job):
            rounds = await super().run(job)
            audits = [other for other in self.jobs[1:] if other.tests is None]
            return [SuiteReport(breakdown="it died")] if any(job is other for other in audits[:2]) else rounds

    played = play(tmp_path, Unlucky(), [("good", "t0", 0)], sample="1%")

    assert played.trees[-1] == {"good.t0.0"} and played.state.tests.reverts == []


def test_a_reverted_push_that_broke_the_whole_suite_does_not_hide_the_next_culprit(tmp_path):
    pushes = [("crashes", "t0", 0), ("good", "t0", 0), ("pollutes", "t1", 0), ("good", "t0", 0)]

    assert play(tmp_path, World(), pushes, sample="0.001%").trees[-1] == {"good.t0.1", "good.t0.3"}


def test_one_culprit_among_sixteen_costs_two_whole_runs_and_the_rest_runs_only_its_test(tmp_path):
    world = World()
    played = play(tmp_path, world, [("breaks" if n == 11 else "good", "t1", 0) for n in range(16)])

    assert [len(tree) for tree in played.trees] == [0, 15]
    assert Counter(job.tests and tuple(job.tests) for job in world.jobs[1:]) == {None: 2, ("t1",): 4 + 2 + 1}


def test_a_push_that_makes_a_test_flaky_is_refused_and_the_test_is_not_quarantined(tmp_path):
    played = play(tmp_path, World(), [("good", "t0", 0), ("unsettles", "t0", 0), ("good", "t0", 0)])

    assert [verdict.answer for verdict in played.verdicts] == [
        PushStatus.ACCEPTED,
        PushStatus.REFUSED,
        PushStatus.ACCEPTED,
    ]
    assert "fail some of the time" in played.verdicts[1].message
    assert played.state.tests.quarantined == {} and played.state.doubts_about(2) == {"t0"}


def test_when_the_branch_itself_cannot_be_tested_the_gate_stops_and_blames_nobody(tmp_path):
    class Broken(World):
        def faults(self, files, is_cold=True):
            return {("crashes", "")} if len(self.jobs) > 1 else set()

    with pytest.raises(SandboxError, match="no push's fault"):
        play(tmp_path, Broken(), [("good", "t0", 0)])


def test_a_test_that_two_sampled_pushes_broke_becomes_a_task_since_no_one_revert_mends_it(tmp_path):
    played = play(tmp_path, World(), [("pollutes", "t0", 0), ("pollutes", "t0", 0)], sample="1%")

    assert (
        played.state.tests.reverts == [] and played.state.tests.failing == {"t0"} and "t0" in played.state.tests.retired
    )
