"""What a cluster does to a run. The control plane is real, the nodes are test nodes, and the agents are scripted."""

import asyncio
import json
import os
from contextlib import contextmanager

import pytest

from orchestrator.journal.events import Outcome, PushQueued, SessionEnded, SessionStarted, TaskDone, WorkRescued
from orchestrator.sandbox.kubernetes.api import connected
from tests.support.team import WORK, verified, wait_for

pytestmark = pytest.mark.cluster

# Commits one file and leaves another, and waits to be told to go on. A later session lands what was rescued.
HALFWAY = """
if [ -n "$SWARM_RESCUE" ]; then
    git fetch -q origin "$SWARM_RESCUE" && git merge -q --no-edit FETCH_HEAD
else
    echo committed > "$SWARM_TASK.1"; git add .; git commit -qm Half; echo unsaved > "$SWARM_TASK.2"
    echo halfway; until [ -e /tmp/go ]; do sleep 0.2; done
fi
"""
SUITE = [{"name": "checks", "cases": "checks/*", "run": "sh {case}"}]


@pytest.fixture
def team_in(deployment, new_team, monkeypatch):
    def create(script=HALFWAY + WORK, tasks=("a",), image=None, sandbox=None, kubernetes=None, **settings):
        team, access = new_team(), deployment.with_the_supervisor_here(image)
        team.environment |= access
        for name, value in access.items():
            monkeypatch.setenv(name, value)
        sandbox = {"kind": "kubernetes", "env": {}, "memory": "512m", "kubernetes": kubernetes or {}} | (sandbox or {})
        return team.configure(script, tasks=verified(*tasks), sandbox=sandbox, **settings)

    return create


def halfway(team, deployment, session=1):
    """Returns its Pod's name."""
    started = team.event(SessionStarted, session=session)
    team.until(lambda: team.logs().count("halfway") >= session, "the agent's first half")
    return deployment.pod_of(started)


def await_checkpoint(team):
    read = ("--git-dir", str(team.project.upstream), "cat-file", "-p", "refs/checkpoint/agent-01/1:a.2")
    team.until(lambda: team.git(*read, check=False) == "unsaved", "the checkpoint")


@contextmanager
def cordoned(deployment):
    deployment.kubectl("cordon", "node-1")
    try:
        yield
    finally:
        deployment.kubectl("uncordon", "node-1")


def let_go(deployment, pod):
    deployment.kubectl("exec", pod, "--container=sandbox", "--", "touch", "/tmp/go")


def nothing_was_lost(team, deployment):
    team.finish()
    assert {"a", "a.1", "a.2"} <= set(team.files())
    assert not team.upstream("for-each-ref", "refs/checkpoint")
    wait_for(lambda: not deployment.pods(), "the Pods to go")


def test_an_evicted_agent_is_rescued_within_its_grace_period(team_in, deployment):
    team = team_in().start()
    pod = halfway(team, deployment)
    path = f"/api/v1/namespaces/{deployment.namespace}/pods/{pod}/eviction"
    deployment.cluster.plane.call(
        "POST", path, {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    )

    ended = team.event(SessionEnded, session=1)
    assert ended.outcome is Outcome.INTERRUPTED and "Eviction API" in ended.detail
    nothing_was_lost(team, deployment)  # long before a checkpoint was due


def test_a_lost_node_costs_only_the_work_since_the_last_checkpoint(team_in, deployment, request):
    team = team_in(kubernetes={"checkpoint": "1s", "lost_after": "5s"}, sandbox={"frozen_after": "15s"})
    doomed = deployment.cluster.add_node()
    request.addfinalizer(doomed.remove)
    with cordoned(deployment):
        halfway(team.start(), deployment)
    await_checkpoint(team)
    doomed.lose()

    assert team.event(SessionEnded, session=1).outcome is Outcome.INTERRUPTED
    assert team.event(WorkRescued).ref == "refs/rescue/agent-01/1"
    nothing_was_lost(team, deployment)


def test_a_pod_that_its_node_evicts_at_once_leaves_its_checkpoint(team_in, deployment):
    team = team_in(kubernetes={"checkpoint": "1s"}).start()
    pod = halfway(team, deployment)
    await_checkpoint(team)
    deployment.cluster.run_of(deployment.namespace, pod).eviction = "The node was low on resource: memory."

    assert "low on resource" in team.event(SessionEnded, session=1).detail
    nothing_was_lost(team, deployment)


def test_the_disk_outlives_a_container_that_is_killed_for_its_memory(team_in, deployment):
    team = team_in().start()
    run = deployment.cluster.run_of(deployment.namespace, halfway(team, deployment))
    run.is_out_of_memory = True  # as under cgroups version 2, where the kernel kills all of a container
    run.containers["sandbox"].kill()

    assert team.event(SessionEnded, session=1).outcome is Outcome.OUT_OF_MEMORY
    nothing_was_lost(team, deployment)


def test_the_next_supervisor_takes_over_the_pods_of_one_that_was_killed(team_in, deployment):
    team = team_in().start()
    halfway(team, deployment)
    team.process.kill()
    team.process.wait()

    nothing_was_lost(team.start(), deployment)


def test_a_run_outlasts_the_api_server_and_learns_what_it_missed(team_in, deployment):
    team, plane = team_in(kubernetes={"checkpoint": "1s"}, tasks="ab", agents=2).start(), deployment.cluster.plane
    first, second = halfway(team, deployment), halfway(team, deployment, 2)
    plane.kill("kube-apiserver")
    try:
        deployment.cluster.run_of(deployment.namespace, second).containers["sandbox"].exec_run("touch /tmp/go")
        team.event(PushQueued)
    finally:
        plane.start_api_server()
    deployment.kubectl("delete", "pod", first, "--wait=false")

    assert "taken away" in team.event(SessionEnded, session=1).detail
    nothing_was_lost(team, deployment)


def test_a_watch_that_has_expired_ends_instead_of_failing(deployment, monkeypatch):
    for name, value in deployment.with_the_supervisor_here().items():
        monkeypatch.setenv(name, value)
    plane, heard = deployment.cluster.plane, []
    plane.kill("kube-apiserver")  # which forgets the changes that a watch could start from
    plane.start_api_server()
    path = f"/api/v1/namespaces/{deployment.namespace}/pods?watch=true&resourceVersion=1&timeoutSeconds=5"
    wait_for(lambda: plane.request("GET", path).ok)
    assert json.loads(plane.request("GET", path).text)["object"]["code"] == 410

    async def watch():
        async with connected() as api:
            await api.watch("pods", "1", lambda *event: heard.append(event))

    asyncio.run(watch())
    assert heard == []


def test_a_pod_that_cannot_be_scheduled_waits_for_a_node(team_in, deployment):
    team = team_in(WORK)
    with cordoned(deployment):
        team.start().until(lambda: "a Pod waits for room" in team.output)

    assert "unschedulable" in team.finish()


def test_a_cluster_that_never_has_room_ends_the_run_with_the_schedulers_reason(team_in, deployment):
    team = team_in(WORK, sandbox={"memory": "9000g"}, kubernetes={"start_timeout": "5s"})

    assert "Insufficient memory" in team.swarm("run", status=2).rpartition("swarm: ")[2]
    wait_for(lambda: not deployment.pods())


def test_an_image_that_cannot_be_pulled_is_named_at_once(team_in, deployment):
    output = team_in(WORK, image="registry.invalid/missing:1").swarm("run", status=2)

    assert "registry.invalid/missing:1 cannot be pulled" in output and "imagePullSecrets" in output
    wait_for(lambda: not deployment.pods())


def test_under_a_quota_the_team_shrinks_and_makes_room_for_the_gate(team_in, deployment):
    team = team_in(WORK, tasks="abcd", agents=4)
    deployment.kubectl("create", "quota", "few", "--hard=pods=3")  # the supervisor's is one
    team.start().finish()

    assert "exceeded quota: few" in team.output
    assert sorted(done.task for done in team.events(TaskDone)) == list("abcd")


def test_doctor_finds_out_whether_the_policy_is_enforced(team_in, deployment, monkeypatch):
    team = team_in(tests=SUITE, files={"checks/one": "true"})
    output = team.swarm("doctor")
    assert "the NetworkPolicy is enforced" in output and "no service account's token" in output

    monkeypatch.setattr(deployment.cluster.network, "enforces_policies", False)
    assert "the NetworkPolicy is not enforced" in team.swarm("doctor", status=2)
    assert "the NetworkPolicy is not enforced" in team.swarm("run", status=2) and not team.events(SessionStarted)


def test_a_service_is_ready_first_and_keeps_its_shared_memory_between_sandboxes(team_in, deployment):
    service = {
        "image": deployment.cluster.base,
        "command": "sh -c 'sleep 1; cd /dev/shm; echo \"$GREETING\" > index.html; exec python3 -m http.server 8123'",
        "env": {"GREETING": "$(HOME) $$"},
        "ready": "python3 -c 'import socket; socket.create_connection((\"127.0.0.1\", 8123))'",
    }
    ask = (
        """python3 -c 'import urllib.request as r; print(r.urlopen("http://127.0.0.1:8123").read().decode().strip())'"""
    )
    team = team_in(
        f"[ $SWARM_SESSION = 1 ] && kill -9 -1; {ask} > answer; cp ~/.from-the-image .; {WORK}",
        sandbox={"services": {"Web_1": service}},
        tests=SUITE,
        files={"checks/one": ask},
    )
    team.start().finish()

    assert team.upstream("show", "main:answer") == "$(HOME) $$" and not team.state.tests.failing
    assert team.upstream("show", "main:.from-the-image") == "kept"


def test_the_supervisor_has_no_rights_beyond_its_pods_and_those_have_none(team_in, deployment):
    team = team_in().start()
    pod, plane = halfway(team, deployment), deployment.cluster.plane
    spec = json.loads(deployment.kubectl("get", "pod", pod, "--output=json"))["spec"]
    assert [volume["name"] for volume in spec["volumes"]] == ["disk", "shm"]

    def as_the_supervisor(*words):
        return deployment.kubectl(f"--kubeconfig={os.environ['KUBECONFIG']}", *words, check=False)

    for words in ("get secrets", "get nodes", "get pods --namespace=default", "delete networkpolicy swarm-sandbox"):
        assert "Forbidden" in as_the_supervisor(*words.split()), words
    assert "violates PodSecurity" in as_the_supervisor("run", "root", "--image=any")
    reach = f"import socket; socket.create_connection(('{deployment.cluster.network.gateway}', {plane.port}), 2)"
    assert "timed out" in deployment.kubectl("exec", pod, "--", "python3", "-c", reach, check=False)
    let_go(deployment, pod)
    team.finish()
