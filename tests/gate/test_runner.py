"""The gate's runner and its worker, in real sandboxes."""

import asyncio
import sys
from pathlib import Path

import psutil
import pytest

from orchestrator.gate.runner import Job
from orchestrator.gate.workers import MOST_CANDIDATES
from orchestrator.sandbox.local import MARK
from tests.support.lone_door import in_a_loop
from tests.support.lone_runner import lone_runner

CASES = {"name": "cases", "cases": "cases/*", "run": "sh {case}", "jobs": 1}
PYTEST = {"name": "unit", "preset": "pytest", "run": f"{sys.executable} -m pytest -q"}
WAIT = 'until [ -e "$STAGE/go" ]; do sleep 0.05; done'
SPIN = '"$SWARM_PYTHON" -c "import time\nwhile time.process_time() < 0.5: pass"'


class Watcher:
    def __init__(self):
        self.results = {}

    def __call__(self, results):
        self.results |= {result.id: result for result in results}

    async def hears_of(self, test):
        async with asyncio.timeout(60):
            while test not in self.results:
                await asyncio.sleep(0.02)
        return self.results[test]


def processes_of(team):
    marks = ((p.info["environ"] or {}).get(MARK, "") for p in psutil.process_iter(["environ"]))
    return [mark for mark in marks if mark.startswith(team.project.id)]


@in_a_loop
async def test_a_cancelled_job_leaves_no_sandbox_and_no_disk(team, kind):
    async with lone_runner(team, {"cases/a": "true", "cases/b": "sleep 600"}, kind, tests=[CASES]) as gate:
        job = asyncio.create_task(gate.run(watch=(watcher := Watcher()), shards=2, may_warm=True))
        await watcher.hears_of("cases/a")
        assert await gate.backend.disks()
        job.cancel()

        await gate.until_disks(0)
        assert job.cancelled() and not processes_of(team)


@in_a_loop
async def test_only_the_named_job_becomes_the_seed_and_the_others_do_not_pile_up(team):
    commits = []
    for number in range(MOST_CANDIDATES + 2):
        team.commit({".gitignore": "built\n", "number": f"{number}"})
        commits.append(team.git("rev-parse", "HEAD"))
    async with lone_runner(team, {"last": ""}) as gate:
        build = {"checks": {"build": "cp number built"}, "may_warm": True}

        async def seed():
            return (await gate.run([], measures={"seed": "cat built || echo none"})).readings["seed"]

        await asyncio.gather(*(gate.run([], commit, **build) for commit in commits[:3]))
        gate.runner.keep_warm(commits[-1])
        assert await seed() == "none"
        gate.runner.keep_warm(commits[1])
        assert await seed() == "1"
        await gate.until_disks(2)

        for commit in commits:
            await gate.run([], commit, **build)
        await gate.until_disks(1 + MOST_CANDIDATES)
        gate.runner.keep_warm()
        assert await seed() == f"{len(commits) - 1}"
        await gate.until_disks(1)


@in_a_loop
async def test_a_report_says_where_the_time_went(team, kind):
    async with lone_runner(team, {"cases/a": SPIN}, kind, {"setup": "sleep 0.3"}, tests=[CASES]) as gate:
        report = await gate.run(checks={"spin": SPIN, "rest": "sleep 0.2"})

    timing = report.timing
    assert timing.startup >= 0.3 and timing.suite >= report.seconds >= 0.5 and timing.checks >= 0.7
    assert 1.2 <= timing.divisible <= timing.suite + timing.checks and timing.cpu >= 0.95


@in_a_loop
async def test_results_are_heard_while_their_suite_runs_and_the_first_come_first(team):
    waits = "import os, time\ndef test_waits():\n    while not os.path.exists(GO): time.sleep(0.05)\n"
    waits += "GO = os.environ['STAGE'] + '/go'"
    files = {"test_a.py": waits, "test_z.py": "def test_b(): pass\ndef test_a(): assert 1 == 2\n"}
    files |= {"cases/a": WAIT, "cases/y": "true", "cases/z": "echo 'error: no' >&2; false"}
    async with lone_runner(team, files, tests=[CASES, PYTEST]) as gate:
        checks = {"late": "true", "early": "echo why; false"}
        for first, heard, reason in (
            (["test_z.py::test_a"], ["test_z.py::test_b", "test_z.py::test_a"], "assert 1 == 2"),
            (["early", "cases/z", "cases/y"], ["early", "cases/z", "cases/y"], "why"),
        ):
            job = asyncio.create_task(gate.run(checks=checks, first=first, watch=(watcher := Watcher())))
            await watcher.hears_of(heard[-1])
            assert list(watcher.results) == heard
            assert (watcher.results[first[0]].status, watcher.results[first[0]].reason) == ("failed", reason)
            (team.stage / "go").touch()
            report = await job
            (team.stage / "go").unlink()
            assert watcher.results.keys() == {*checks, *(result.id for result in report.results)}


@in_a_loop
async def test_shards_report_what_one_sandbox_would_and_run_each_thing_once(team):
    files = {f"cases/{n}": f'echo case{n} >> "$STAGE/ran"; echo "error: got {n}" >&2; exit {n % 2}' for n in range(8)}
    files |= {f"test_{n}.py": f"def test_a(): pass\ndef test_b(): assert {n} == 2\n" for n in range(4)}
    files |= {"test_broken.py": "import absent\n"}
    suites = [CASES, PYTEST, PYTEST | {"name": "none", "run": PYTEST["run"] + " cases"}]
    suites += [{"name": "lint", "run": 'echo lint >> "$STAGE/ran"', "build": "true"}]
    checks = {"proven": "harness cases/0 test_2.py", "fails": "harness cases", "plain": 'echo check >> "$STAGE/ran"'}
    work = {"checks": checks, "measures": {"size": 'echo size >> "$STAGE/ran"; echo 7'}}
    async with lone_runner(team, files, tests=suites) as gate:
        whole, ran = await gate.run(**work), (team.stage / "ran").read_text().split()
        (team.stage / "ran").unlink()
        sharded = await gate.run(**work, shards=3)

    assert sharded.by_id == whole.by_id and len(sharded.results) == 19 and whole.by_id["none"].reason == "no tests ran"
    assert set(sharded.causes) == set(whole.causes)
    assert (list(sharded.failed_checks), sharded.readings) == (["fails"], {"size": "7"})
    assert sorted((team.stage / "ran").read_text().split()) == sorted(ran)


@in_a_loop
async def test_shards_run_side_by_side_and_one_that_breaks_down_ends_the_job(team, kind):
    files = {f"cases/{n}": "sleep 0.2" for n in range(6)}
    async with lone_runner(team, files, kind, tests=[CASES]) as gate:
        report = await gate.run(shards=2, checks={f"{n}": f"echo $HOME $(hostname) {n}; false" for n in range(2)})
        assert len(report.passed) == 6 and report.seconds >= 1.2 and len(report.failed_checks) == 2

        report = await gate.run([], shards=2, checks={"hangs": "sleep 600", "fine": "true"}, timeout=3)
        assert report.has_timed_out and "(3s)" in report.breakdown
        await gate.until_disks(0)


@in_a_loop
async def test_what_an_earlier_suite_builds_is_there_in_every_shard_and_order(team):
    files = {f"cases/{n}": "test -e built" for n in range(6)} | {".gitignore": "built\nmade\n"}
    checks = {f"{n}": f"test -e made # {n}" for n in range(6)}
    suites = [{"name": "make", "run": "touch built made"}, CASES]
    async with lone_runner(team, files, tests=suites) as gate:
        report = await gate.run(shards=3, checks=checks, first=["0", "cases/1"])
        assert len(report.passed) == 7 and not report.failed_checks

        suites = [CASES | {"name": "one", "cases": "cases/0", "build": "touch built made"}, CASES]
        gate.settings.config = gate.settings.config.model_copy(update={"tests": suites})
        report = await gate.run(shards=3, checks=checks, first=["0", "cases/1"])
        assert len(report.passed) == 7 and not report.failed_checks


# It holds a lock for as long as it lives, as a server holds its port.
DAEMON = """\
import fcntl, os, sys, time
fcntl.flock(lock := open(sys.argv[1], "w"), fcntl.LOCK_EX | fcntl.LOCK_NB)
if not os.fork():
    os.setsid()
    if not os.fork():
        os.closerange(0, 3)
        time.sleep(600)
"""


@in_a_loop
async def test_no_leftover_daemon_meets_the_next_command_and_services_live_on(team, kind):
    serve = '"$SWARM_PYTHON" daemon.py'
    later = f"touch ready; until [ -e wanted ]; do sleep 0.05; done; {serve} service.lock; touch started"
    sandbox = {"services": {"db": {"command": later, "ready": "test -e ready"}}}
    checks = {"asks": "touch wanted; until [ -e started ]; do sleep 0.05; done"}
    checks |= {f"{n}": f"env -i SWARM_PYTHON=$SWARM_PYTHON sh -c '{serve} port.lock' # {n}" for n in range(3)}
    checks |= {"service": f"! {serve} service.lock"}
    suite = {"name": "suite", "run": f"{serve} port.lock"}
    async with lone_runner(team, {"daemon.py": DAEMON}, kind, sandbox, tests=[suite]) as gate:
        reports = await gate.runner.run(Job(gate.commit, None, checks=checks, rounds=2))

    assert [(report.passed, report.failed_checks) for report in reports] == [({"suite"}, {})] * 2


@in_a_loop
async def test_the_tests_see_no_lock_files(team):
    async with lone_runner(team, {"current_tasks/README.md": "Locks\n"}) as gate:
        team.commit({"current_tasks/a.txt": "agent\n"})
        team.upstream("fetch", "-q", str(team.root), "HEAD:refs/locked")
        look = "{ ls current_tasks; git ls-files; git ls-tree -r --name-only HEAD; git status -s; } | xargs"
        for _ in range(2):
            report = await gate.run([], team.git("rev-parse", "HEAD"), measures={"files": look}, may_warm=True)
            gate.runner.keep_warm()
            assert report.readings == {"files": "README.md current_tasks/README.md current_tasks/README.md"}


@pytest.mark.parametrize("shards", [1, 2])
@in_a_loop
async def test_calls_of_pytest_that_the_suite_has_proved_do_not_run_again(team, shards):
    test = "import os\ndef test_{0}(): open(os.environ['STAGE'] + '/ran', 'a').write('x')\n"
    files = {"tests/test_a.py": "import app\n" + test.format("a") + test.format("b"), "app.py": ""}
    checks = {name: f"{sys.executable} -m pytest tests/test_a.py::test_{name} -q" for name in "ab"}
    # This way of starting pytest cannot import from the root.
    script = Path(sys.executable).with_name("pytest")
    checks |= {f"bare-{name}": f"{script} -q tests/test_a.py::test_{name}" for name in "ab"}
    async with lone_runner(team, files, tests=[PYTEST]) as gate:
        report = await gate.run(checks=checks, shards=shards)

    assert set(report.failed_checks) == {"bare-a", "bare-b"} and (team.stage / "ran").read_text() == "xx"


@in_a_loop
async def test_probes_share_a_sandbox_that_no_other_job_gets(team, kind):
    files = {"cases/used": "test -e ~/used || ! touch ~/used", "cases/tidy": "test ! -e litter && touch litter"}
    team.commit(files | {"cases/new": "false", "cases/hangs": "sleep 600"})
    older, quick = team.git("rev-parse", "HEAD"), ["cases/new", "cases/tidy", "cases/used"]
    async with lone_runner(team, {"cases/new": "true"}, kind, tests=[CASES]) as gate:
        assert (await gate.run(quick, older, is_probe=True)).passed == {"cases/tidy"}
        assert (await gate.run(quick, is_probe=True)).passed == set(quick)
        assert (await gate.run(quick)).passed == {"cases/new", "cases/tidy"}

        assert (await gate.run(quick, is_probe=True)).passed == {"cases/new", "cases/tidy"}
        assert (await gate.run(["cases/hangs"], is_probe=True, timeout=1)).has_timed_out
        await gate.run(quick, is_probe=True)
        await gate.until_disks(0)
        assert not processes_of(team)
