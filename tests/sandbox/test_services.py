"""Services that run in the sandbox itself, and what `doctor` measures."""

import re

import pytest

from orchestrator.launch.footprint import Footprint
from orchestrator.sandbox.contract import Capacity
from tests.conftest import require, unavailable
from tests.support.images import postgresql
from tests.support.team import CHECKS, WORK, verified


def test_each_session_and_each_gate_run_has_a_clean_postgresql_of_its_own(team):
    if not (folder := postgresql()).is_dir():
        unavailable("PostgreSQL is not installed")
    service = {
        "command": f'cp -a ~/template/. "$SERVICE_DATA" && exec {folder}/postgres -D "$SERVICE_DATA" -k /tmp -F',
        "ready": f"{folder}/pg_isready -h 127.0.0.1",
    }
    sandbox = {"setup": f"{folder}/initdb --no-sync --no-locale ~/template", "services": {"db": service}}
    creates = f"{folder}/psql -h 127.0.0.1 -c 'CREATE TABLE once ()' postgres"
    files = {"checks/db.sh": creates}
    team.configure(
        f"{creates} && {{ {WORK}; }}",
        require("bubblewrap"),
        verified("a", "b"),
        files,
        sandbox=sandbox,
        tests=[CHECKS],
        attempts=1,
    )

    assert "2 tasks done, 1 test passing" in team.swarm("run")


def test_a_service_that_is_never_ready_stops_the_run_before_any_session(team):
    sandbox = {
        "services": {"db": {"command": "echo no such role; sleep 60", "ready": "echo not yet; false", "timeout": "1s"}}
    }
    output = team.configure(WORK, require("bubblewrap"), verified("a"), sandbox=sandbox).swarm("run", status=2)

    assert (
        "`db` was not ready in 1 s: not yet" in output and "no such role" in output and team.state.team.sessions == {}
    )
    assert "share this machine's ports" in team.configure(sandbox=sandbox).swarm("run", status=2)


@pytest.mark.thorough
def test_doctor_shows_flaky_tests_and_the_size_of_a_build_and_run_warns_when_the_team_will_not_fit(team):
    files = {"checks/steady.sh": "true\n", "checks/flaky.sh": "[ ! -e /tmp/ran ] && touch /tmp/ran\n"}
    setup = "head -c 30M /dev/zero > ~/built; python3 -c 'import time; held = b\"x\" * (200 << 20); time.sleep(2)'"
    sandbox = {"setup": setup}
    output = team.configure("true", require("bubblewrap"), files=files, tests=[CHECKS], sandbox=sandbox).swarm("doctor")

    assert "run left: checks/flaky.sh\n" in output
    memory, disk = map(int, re.search(r"takes (\d+) MB .*, (\d+) MB .* and about 0\.\d+ of \d+ cores", output).groups())
    assert 200 < memory < 300 and 30 <= disk < 35
    team.configure("true", "bubblewrap", sandbox={"min_free": "999999g"}).start()
    team.until(lambda: "only 0 of 1 agents will fit" in team.output)


def test_how_many_fit():
    one = Footprint(memory=2 << 30, disk=10 << 30)

    assert [one.fitting(Capacity(20 << 30, disk), 1 << 30) for disk in (None, 1000 << 30, 61 << 30, 0)] == [7, 7, 3, 0]


def test_cpu_bounds_a_team_that_memory_and_disk_would_not():
    def fitting(test_cpu, test_seconds, cores):
        return Footprint(1 << 20, 1 << 20, test_cpu, test_seconds).fitting(Capacity(1 << 40, 1 << 40, cores), 0)

    assert [fitting(0, 0, 2), fitting(20, 10, 2), fitting(2400, 600, 2), fitting(2400, 600, 64)] == [29, 7, 1, 34]
