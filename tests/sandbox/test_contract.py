"""One contract for every back end. `none` is held to all of it that is not isolation."""

import asyncio
import os
import socket
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from orchestrator.config.sandbox import SandboxSettings
from orchestrator.project import Project
from orchestrator.sandbox import docker, engine
from orchestrator.sandbox.choose import open_backend, open_cluster, sweep
from orchestrator.sandbox.contract import SOCKET_NAME, SandboxSpec, running
from tests.conftest import require, thorough

LIMITS = SandboxSettings.model_validate({"memory": "200m", "processes": 64})
KUBERNETES = pytest.param("kubernetes", marks=pytest.mark.cluster)


@pytest.fixture(params=["docker", "bubblewrap", "none", KUBERNETES])
def kind(request, monkeypatch):
    if request.param != "kubernetes":
        return require(request.param)
    for name, value in request.getfixturevalue("deployment").with_the_supervisor_here().items():
        monkeypatch.setenv(name, value)
    return request.param


isolated = pytest.mark.parametrize("kind", ["docker", thorough("bubblewrap"), KUBERNETES], indirect=True)


class Bench:
    def __init__(self, kind, folder, door):
        self.project, self.door = Project.at(folder), door
        if kind == "kubernetes":
            self.backend = open_cluster(self.project, LIMITS, (), print)
        else:
            self.backend = open_backend(kind, self.project, LIMITS, lambda machine: (), print)
        self._count = 0

    def spec(self, script, disk="one", seed=None, **environment):
        self._count += 1
        return SandboxSpec(f"box-{self._count}", ["sh", "-c", script], disk, environment, self.door, seed)

    async def exit_of(self, script, **options):
        async with self.backend.opened(), running(self.backend, self.spec(script, **options)) as sandbox:
            return await sandbox.wait()

    def run(self, script, **options):
        return asyncio.run(self.exit_of(script, **options))

    def output(self, script, **options):
        exit = self.run(script, **options)
        assert exit.status == 0, exit.output
        return exit.output.strip()


@pytest.fixture
def bench_for(tmp_path, kind):
    benches = []
    with tempfile.TemporaryDirectory() as door:
        os.chmod(door, 0o755)

        def create():
            benches.append(Bench(kind, tmp_path / str(len(benches)), Path(door)))
            return benches[-1]

        yield create
        for bench in benches:
            asyncio.run(sweep(bench.project))


async def serve_door(bench, handler):
    server = await asyncio.start_unix_server(handler, bench.door / SOCKET_NAME)
    (bench.door / SOCKET_NAME).chmod(0o666)
    return server


KNOCK = """python3 -c '
import os, socket
door = socket.create_connection(("127.0.0.1", os.environ["SWARM_DOOR"].rpartition(":")[2]))
door.sendall(b"knock\\n")
print(door.recv(99).decode(), flush=True)'"""


def test_status_and_output_come_back_and_the_tools_are_there(bench_for):
    exit = bench_for().run("git --version && python3 -V && harness --help >/dev/null && task --help >&2; exit 7")

    assert exit.status == 7 and exit.exhausted is None
    assert all(word in exit.output for word in ("git version", "Python 3", "task claim"))


def test_only_the_given_environment_gets_in(bench_for, monkeypatch):
    monkeypatch.setenv("A_KEY_OF_THE_USERS", "secret")
    output = bench_for().output("env", GIVEN="a b '$(c)'")

    assert "GIVEN=a b '$(c)'" in output and "secret" not in output


def test_a_disk_outlives_its_sandbox_is_private_and_can_seed_another(bench_for):
    bench = bench_for()
    bench.output("echo work > file; echo home > ~/file")

    assert bench.output("cat file ~/file") == "work\nhome"
    assert bench.output("ls -A . ~ | grep -c file || true", disk="two") == "0"
    assert bench.output('cat "$SWARM_SEED"/*/file', disk="three", seed="one") == "home\nwork"

    async def remove():
        async with bench.backend.opened():
            await bench.backend.remove_disk("one")
            return await bench.backend.disks()

    assert asyncio.run(remove()) == {"two", "three"}


def test_the_door_is_on_loopback(bench_for):
    bench = bench_for()

    async def answer(reader, writer):
        writer.write(b"heard " + await reader.readline())
        writer.close()

    async def story():
        async with await serve_door(bench, answer):
            return await bench.exit_of(KNOCK)

    assert asyncio.run(story()).output.strip() == "heard knock"


def test_removal_ends_every_process_and_spares_other_projects(bench_for):
    ours, theirs = bench_for(), bench_for()

    async def story():
        callers = asyncio.Queue()
        door = await serve_door(ours, lambda *streams: callers.put_nowait(streams))
        async with door, ours.backend.opened(), theirs.backend.opened():
            script = f"setsid {KNOCK} & sleep 100"
            async with running(theirs.backend, theirs.spec(script)) as other:
                _, their_line = await callers.get()
                async with running(ours.backend, ours.spec(script)) as sandbox:
                    our_line, _ = await callers.get()
                    await ours.backend.remove_sandboxes()
                    assert (await sandbox.wait()).status != 0
                    await our_line.read()  # ends only when the detached process has
                still_waiting = asyncio.create_task(other.wait())
                assert not (await asyncio.wait([still_waiting], timeout=0.3))[0] and not their_line.is_closing()
            await still_waiting

    asyncio.run(story())


def test_endless_output_is_capped(bench_for):
    exit = bench_for().run("yes $(printf %01000d 0) | head -c 8000000; echo; echo last")

    assert exit.output.endswith("last\n") and len(exit.output) <= 8192


@isolated
def test_a_distributions_pip_installs_into_the_home(bench_for):
    exit = bench_for().run(
        "/usr/bin/python3 -m pip -V || exit 9; /usr/bin/python3 -m pip install --user --no-index pip"
    )
    if exit.status == 9:
        pytest.skip("this sandbox has no pip of a distribution's")

    assert exit.status == 0, exit.output


@isolated
def test_it_is_not_root_and_has_no_capabilities(bench_for):
    facts = bench_for().output("id -u; pwd; grep -E '^(CapEff|CapBnd|NoNewPrivs)' /proc/self/status").split()

    assert facts == ["1000", "/workspace", "CapEff:", "0" * 16, "CapBnd:", "0" * 16, "NoNewPrivs:", "1"]


@isolated
def test_it_has_no_network_and_no_view_of_the_host(bench_for, tmp_path):
    (tmp_path / "secret").touch()
    # A Pod has a route, and a firewall. The supervisor's address is one that it could reach without that.
    host, routes = (address, "") if (address := os.environ.get("SWARM_POD_IP")) else ("127.0.0.1", "/proc/net/route")
    with socket.create_server((host, 0)) as server:
        connect = (
            f"import socket; s = socket.socket(); s.settimeout(2); print(s.connect_ex({server.getsockname()}) != 0)"
        )
        script = f"""python3 -c "{connect}"; tail -n +2 {routes} </dev/null; ls {tmp_path} 2>/dev/null; echo end"""
        assert bench_for().output(script).split() == ["True", "end"]


@isolated
def test_nothing_outside_its_disk_is_writable(bench_for):
    bench = bench_for()
    bench.output("true")
    places = "/ /usr /etc $SWARM_TOOLS /run/swarm /seed/workspace /tmp"
    script = f"for place in {places}; do touch $place/x 2>/dev/null && echo $place; done"

    assert bench.output(script, disk="two", seed="one") == "/tmp"


@isolated
def test_memory_is_limited(bench_for):
    exit = bench_for().run("""exec python3 -c 'import time; x = b"x" * 400_000_000; time.sleep(30)'""")

    assert exit.status != 0 and exit.exhausted == "memory"


@isolated
def test_processes_are_limited(bench_for):
    exit = bench_for().run("for n in $(seq 100); do sleep 30 & done; sleep 20; echo all started")

    assert exit.status != 0 and "all started" not in exit.output


@pytest.mark.parametrize("kind", ["docker"], indirect=True)
def test_a_container_is_labelled_and_its_log_is_limited_and_it_can_be_removed_frozen(bench_for):
    bench = bench_for()

    async def story(client):
        async with running(bench.backend, bench.spec("sleep 100")) as sandbox:
            client.api.pause(sandbox.id)
            return client.api.inspect_container(sandbox.id)

    with closing(engine.connect()) as client:
        facts = asyncio.run(story(client))
        assert not client.api.containers(all=True, filters={"id": facts["Id"]})
    assert facts["Config"]["Labels"][docker.PROJECT_LABEL] == bench.project.id
    assert facts["HostConfig"]["LogConfig"]["Config"]["max-size"] == "1m"
    assert not [mount for mount in facts["Mounts"] if mount["Type"] == "bind" and mount["RW"]]
