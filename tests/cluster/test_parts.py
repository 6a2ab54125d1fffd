"""The parts of the Kubernetes support that need no cluster. The other files here need one."""

import random
import socket
from urllib.request import proxy_bypass

import pytest

from orchestrator.cluster.desired_run import DesiredRun
from orchestrator.cluster.entrypoint import PAUSES, Tries
from orchestrator.commands.cluster_forwarding import words_of
from orchestrator.commands.notes import note
from orchestrator.commands.run import run
from orchestrator.inside import checkpoint, door
from orchestrator.sandbox.kubernetes.api import keep_from_the_proxy
from orchestrator.sandbox.kubernetes.pod_status import exit_of, status_of
from tests.support.team import write


@pytest.mark.parametrize(
    ("status", "seconds", "was_resuming", "goes_on"),
    [
        (0, 5, True, False),
        (3, 5000, True, False),
        (2, 5000, False, False),
        (1, 5, False, False),
        (1, 5000, False, True),
        (-9, 5, False, True),
        (2, 5, True, True),
    ],
)
def test_a_run_goes_on_unless_it_has_ended_or_failed_in_front_of_the_user(status, seconds, was_resuming, goes_on):
    assert (Tries().pause_after(status, seconds, was_resuming) is not None) == goes_on


def test_a_resume_that_keeps_failing_is_given_up_after_about_an_hour():
    tries = Tries()
    assert [tries.pause_after(2, 5, True) for _ in range(len(PAUSES) + 1)] == [*PAUSES, None]
    assert 3300 < sum(PAUSES) < 3900


def killed(reason):
    last = {"terminated": {"exitCode": 137, "reason": reason}}
    return {"containerStatuses": [{"restartCount": 1, "lastState": last}]}


def evicted(message):
    return {"phase": "Failed", "reason": "Evicted", "message": message}


@pytest.mark.parametrize(
    ("status", "is_deleted", "has_restarted", "exhausted"),
    [
        (killed("OOMKilled"), False, True, "memory"),
        (killed("Error"), False, True, "memory"),
        (killed("Error"), True, True, None),
        (killed("OOMKilled"), True, False, None),  # that kill was an earlier session's
        (evicted('Usage of EmptyDir volume "disk" exceeds the limit "100Gi".'), False, False, "disk"),
        (evicted("Pod ephemeral local storage usage exceeds the total limit of containers 1Gi."), False, False, "disk"),
        (evicted('Container sandbox exceeded its local ephemeral storage limit "1Gi".'), False, False, "disk"),
        (evicted("The node was low on resource: memory. Its use exceeds its request."), False, False, None),
    ],
)
def test_only_a_pods_own_limits_are_held_against_its_agent(status, is_deleted, has_restarted, exhausted):
    exit = exit_of(status_of({"metadata": {}, "spec": {}, "status": status}, is_deleted), has_restarted)

    assert (exit.exhausted, exit.is_imposed) == (exhausted, exhausted is None)


@pytest.mark.parametrize("listed", ["10.0.0.0/8,.svc", "*"])
def test_the_api_server_is_not_sought_through_the_providers_proxy(monkeypatch, listed):
    monkeypatch.setattr("os.environ", {"HTTPS_PROXY": "http://proxy.invalid", "NO_PROXY": listed})
    keep_from_the_proxy("10.96.0.1")

    assert proxy_bypass("10.96.0.1") and proxy_bypass("cache.svc")
    assert bool(proxy_bypass("provider.invalid")) == (listed == "*")


def test_a_quiet_connection_to_the_door_is_probed():
    with socket.create_server(("127.0.0.1", 0)) as server, door.connect(f"127.0.0.1:{server.getsockname()[1]}") as made:
        assert made.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
        assert made.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE) == 60


@pytest.mark.parametrize("text", ["--revoke=1", "-", "$(id) 'ü'\n", "--"])
def test_a_forwarded_command_reads_as_the_user_typed_it(text):
    values = note.make_context("note", ["--kind", "lesson", "--", text]).params

    assert note.make_context("note", list(words_of(note, values))[1:]).params == values


def test_debug_is_forwarded_and_holds_when_the_run_is_resumed(caplog):
    def desired_run():
        return DesiredRun(words=list(words_of(run, run.make_context("run", ["-n2"]).params)), accepts_plans=False)

    assert "--debug" not in desired_run().words + desired_run().resuming()
    caplog.set_level("DEBUG", "orchestrator")
    assert desired_run().words == ["run", "--debug", "--agents=2"] and "--debug" in desired_run().resuming()


def test_a_cut_connection_is_not_taken_for_success(team):
    team.configure("true", sandbox={"kind": "kubernetes"})
    write(team.stage, {"kubectl": "#!/bin/sh\n"})  # which is all that one shows of a cut
    (team.stage / "kubectl").chmod(0o755)
    team.environment["PATH"] = f"{team.stage}:{team.environment['PATH']}"

    assert "connection to the cluster was cut" in team.swarm("status", status=1)


def test_a_checkpoint_has_the_files_if_they_can_be_pushed_and_the_commits_in_any_case(team, monkeypatch):
    team.git("init", "--quiet", "--bare", upstream := str(team.stage / "git"))
    team.git("-C", upstream, "config", "receive.maxInputSize", "5000")
    team.commit({"tracked": "old"})
    monkeypatch.chdir(team.root)
    monkeypatch.setattr("os.environ", team.environment | {"SWARM_DOOR": f"file://{team.stage}", "SWARM_TOKEN": ""})
    checkpoints = checkpoint.Checkpoints("refs/checkpoint/a/1", team.git("rev-parse", "HEAD"))

    def taken():
        team.git("-C", upstream, "update-ref", "-d", "refs/checkpoint/a/1")  # the door shows no ref to a push either
        checkpoints.take()
        return team.git("-C", upstream, "log", "--all", "--format=%s").splitlines()

    write(team.root, {"new": "unsaved", "large": bytes(checkpoint.MAX_NEW_FILE + 1)})
    assert taken() == ["Rescue uncommitted files", "Change"]
    assert team.git("-C", upstream, "ls-tree", "--name-only", "refs/checkpoint/a/1").split() == ["new", "tracked"]
    assert taken() == [] and team.git("status", "--porcelain") == "?? large\n?? new"

    write(team.root, {"noise": random.randbytes(10_000)})
    assert taken() == []
    team.git("commit", "--allow-empty", "--message=Work")
    assert taken() == ["Work", "Change"]
