"""The user's own way: build, deploy, and work from outside the cluster. The example's agents are scripted."""

import json
import os
import shutil
import signal

import pytest
import requests
import yaml

from orchestrator.cluster import OUTPUT, POD, ROOT
from orchestrator.journal.events import Outcome, RunStarted, SessionEnded, SessionStarted
from orchestrator.launch.plan_request import SPEC_COPY
from orchestrator.project import Project
from orchestrator.shipped import shipped
from tests.cluster.test_faults import HALFWAY, SUITE
from tests.conftest import installed
from tests.support.forked import Forked
from tests.support.plans import FIRST_PLAN, TASKS
from tests.support.standin import KEY, StandIn
from tests.support.team import WORK, shell, verified, wait_for, write

pytestmark = [pytest.mark.cluster, pytest.mark.timeout(900)]


@pytest.fixture
def laptop(team, deployment):
    """It has kubectl, and no other way to the cluster. Only the test looks into the supervisor's volume."""
    team.environment["KUBECONFIG"] = str(deployment.cluster.plane.kubeconfig)
    team.project = Project.at(deployment.volume / ROOT.name)
    return team


def sandbox_for(deployment):
    cluster = {"namespace": deployment.namespace}
    return {"kind": "kubernetes", "image": deployment.cluster.base, "memory": "1g", "env": {}, "kubernetes": cluster}


def deploy(laptop, deployment):
    folder, base = laptop.stage / "manifests", deployment.cluster.supervisor_base
    laptop.swarm("cluster", "prepare", deployment.namespace, "--no-push", f"--to={folder}", f"--supervisor-base={base}")
    deployment.apply(folder)
    return folder


def test_the_example_finishes_in_pods_and_its_result_comes_home(laptop, deployment):
    example = shipped("examples/interpreter")
    shutil.copytree(example / "project", laptop.root, dirs_exist_ok=True)
    shutil.copytree(example / "recorded", laptop.root / "recorded")
    settings = yaml.safe_load((laptop.root / "swarm.yaml").read_bytes()) | {"sandbox": sandbox_for(deployment)}
    laptop.commit({"swarm.yaml": yaml.safe_dump(settings)})
    assert "Is it deployed" in laptop.swarm("run", status=1)
    deploy(laptop, deployment)

    assert "the NetworkPolicy is enforced" in laptop.swarm("doctor")
    output = laptop.swarm("run")
    assert "16 agents" in output and "in kubernetes sandboxes" in output and "Achieved" in output
    assert len(laptop.state.backlog.done) == 48 and laptop.state.tests_passing == 208
    assert [end.outcome for end in laptop.events(SessionEnded) if end.outcome in ("failed", "killed")] == ["killed"]
    wait_for(lambda: not deployment.pods(), "the Pods to go")

    assert "the team's work is only in" in laptop.swarm("clean", "--all", status=2)
    laptop.swarm("publish")
    laptop.git("switch", "swarm-result")
    shell("python3 -m wisp demo.wisp", laptop.root, laptop.environment)
    laptop.swarm("report", f"--html={laptop.stage / 'report.html'}")
    assert "An interpreter for Wisp" in (laptop.stage / "report.html").read_text()
    laptop.swarm("clean", "--all")
    assert not laptop.project.state.exists() and not laptop.git("remote")


def test_the_operators_commands_reach_a_run_that_outlives_its_supervisor(laptop, deployment):
    script = f'{HALFWAY}cat > "$SWARM_TASK.prompt"; {WORK}'
    laptop.configure(script, tasks=verified("a"), sandbox=sandbox_for(deployment))
    deploy(laptop, deployment)

    def halfway(times):
        wait_for(lambda: laptop.logs().count("halfway") >= times, "the agent's first half")

    assert "goes on in the cluster" in laptop.swarm("run", "--detach")
    halfway(1)
    assert "another `swarm run`" in laptop.swarm("run", status=2)
    assert laptop.status()["running"]
    laptop.swarm("steer", "--", "--mind '$(the)' gap\nü")
    write(laptop.stage, {"proof ü.txt": "seen"})
    laptop.swarm("note", "A fact", f"--attach={laptop.stage / 'proof ü.txt'}")
    assert "A fact" in laptop.swarm("search", "fact")
    assert "halfway" in laptop.swarm("logs", "1")
    assert laptop.swarm("shell", "sh", "-c", "id -u; exit 7", status=7).strip().endswith("1000")

    page = Forked(("watch", "--web"), laptop.root, laptop.environment, address := laptop.stage / "web")
    try:
        with requests.Session() as browser:
            browser.trust_env = False
            assert "<html" in browser.get(wait_for(address.read_text).split()[0], timeout=60).text
    finally:
        page.send_signal(signal.SIGINT)
    assert page.wait(60) == 0

    laptop.commit({"mine": "by the user", "feature_list.json": json.dumps(verified("a", "b"))})
    laptop.git("push", "swarm", "main")
    wait_for(lambda: "b" in laptop.state.backlog.tasks)

    deployment.kubectl("delete", "pod", POD)  # as a drain does
    wait_for(lambda: "a" in laptop.state.backlog.done, "the run to resume")
    halfway(2)
    assert laptop.events(SessionEnded)[0].outcome is Outcome.INTERRUPTED
    deployment.cluster.run_of(deployment.namespace, POD).containers["supervisor"].kill()
    wait_for(lambda: laptop.state.goal.state == "achieved", "the run to resume again")
    assert len(laptop.events(RunStarted)) == 3

    laptop.swarm("add", "Later", "--id", "c")
    assert "+++ b/b.2" in laptop.swarm("diff", "b") and "Later" in laptop.swarm("tasks")
    assert "swarm-task/b" in laptop.swarm("publish", "--per-task", "--onto", "HEAD")
    assert "b.2" in laptop.git("ls-tree", "swarm-task/b") and "a.2" not in laptop.git("ls-tree", "swarm-task/b")
    laptop.swarm("publish", "--merge")
    assert {"a.1", "a.2", "b.1", "b.2", "mine"} <= {file.name for file in laptop.root.iterdir()}
    assert "--mind '$(the)' gap" in (laptop.root / "b.prompt").read_text()


def test_the_real_claude_is_paid_for_from_the_secret_and_its_pod_never_has_the_key(laptop, deployment):
    with StandIn(deployment.cluster.network.gateway) as standin:
        standin.commands = ["env > environment", WORK]
        agent = {"cli": installed("claude"), "model": "claude-sonnet-5-5", "base_url": standin.url}
        laptop.configure(None, tasks=verified("a"), agent=agent, sandbox=sandbox_for(deployment))
        manifests = deploy(laptop, deployment)
        assert "swarm cluster keys" in laptop.swarm("run", status=2)

        laptop.environment["ANTHROPIC_API_KEY"] = KEY
        laptop.swarm("cluster", "keys")
        del laptop.environment["ANTHROPIC_API_KEY"]
        deployment.apply(manifests)
        laptop.swarm("run")

    assert {headers["x-api-key"] for _, headers, _ in standin.requests} == {KEY}
    laptop.git("pull", "swarm", "main")
    seen = (laptop.root / "environment").read_text()
    assert "SWARM_TASK=a" in seen and KEY not in seen + laptop.logs() + deployment.kubectl("get", "pods", "-oyaml")


def test_a_spec_from_the_laptop_is_planned_approved_edited_and_stopped_from_there(laptop, deployment):
    plan = FIRST_PLAN | {"SPEC.md": "Greet.\n", "feature_list.json": json.dumps(TASKS)}
    planner = {"command": "cp -r plan/. . && git add . && git commit -qm Plan && task done"}
    files = {f"plan/{name}": content for name, content in plan.items()}
    laptop.configure(HALFWAY + WORK, files=files, planner=planner, sandbox=sandbox_for(deployment))
    deploy(laptop, deployment)
    write(laptop.stage, {"my idea.md": "Grüße the world.\r\n"})

    assert "The plan: 3 tasks" in laptop.swarm("plan", str(laptop.stage / "my idea.md"), status=3)
    laptop.git("fetch", "swarm")
    assert laptop.git("show", f"swarm/main:{SPEC_COPY}") == "Grüße the world."
    laptop.swarm("approve")
    laptop.swarm("run", "--detach")
    wait_for(lambda: "halfway" in laptop.logs())

    (laptop.root / "swarm.yaml").write_text((laptop.root / "swarm.yaml").read_text().replace("agents: 1", "agents: 2"))
    laptop.swarm("cluster", "send")
    wait_for(lambda: laptop.logs().count("halfway") == 2, "a second agent")
    laptop.swarm("stop")
    assert len(laptop.state.backlog.rescued) == 2 and not laptop.status()["running"]
    wait_for(lambda: not deployment.pods(), "the Pods to go")


def test_a_resume_keeps_the_pause_and_the_size_takes_in_no_commit_and_is_tried_again(laptop, deployment):
    laptop.configure(HALFWAY + WORK, tasks=verified("a"), sandbox=sandbox_for(deployment))
    manifests = deploy(laptop, deployment)
    laptop.swarm("run", "-n", "3", "--detach")
    laptop.swarm("scale", "2")
    laptop.swarm("pause")
    laptop.commit({"not pushed": "by the user"})
    laptop.swarm("cluster", "send")
    laptop.git("switch", "--create", "other")
    assert "the run in the cluster is on `main`" in laptop.swarm("doctor", status=2)
    laptop.git("switch", "main")

    deployment.kubectl("delete", "podtemplate", "swarm-sandbox", "--cascade=orphan")
    deployment.cluster.run_of(deployment.namespace, POD).containers["supervisor"].kill()
    wait_for(lambda: "not found" in (deployment.volume / OUTPUT.name).read_text(), "a resume to fail")
    deployment.apply(manifests)
    wait_for(lambda: len(laptop.events(RunStarted)) == 2, "the next try")

    assert laptop.state.team.is_paused and laptop.state.run.agents == 2 and "not pushed" not in laptop.files()
    laptop.swarm("stop")


def test_a_supervisor_that_never_started_is_replaced_by_a_corrected_one(laptop, deployment):
    laptop.configure(WORK, sandbox=sandbox_for(deployment))
    manifests = deploy(laptop, deployment)
    deployment.kubectl("set", "image", "statefulset/swarm-supervisor", "supervisor=registry.invalid/missing:1")
    wait_for(lambda: "ImagePullBackOff" in deployment.kubectl("get", "pods"))

    deployment.apply(manifests)
    assert not laptop.status()["running"]


def test_a_rehearsal_replays_the_laptops_history_in_pods(laptop, deployment):
    laptop.configure("false", files={"checks/a": "true\n"}, tests=SUITE, sandbox=sandbox_for(deployment))
    laptop.commit({"checks/b": "true\n"})
    deploy(laptop, deployment)

    output = laptop.swarm("rehearse", "-n", "1")
    assert "ended on the original tree" in output and "2 tests passing" in output


def test_ctrl_c_stops_the_run_and_a_lost_connection_does_not(laptop, deployment):
    laptop.configure(HALFWAY + WORK, tasks=verified("a"), sandbox=sandbox_for(deployment))
    deploy(laptop, deployment)
    laptop.start().until(lambda: "halfway" in laptop.logs())
    os.killpg(laptop.process.pid, signal.SIGINT)
    laptop.finish(3)
    assert laptop.state.goal.state == "paused" and laptop.state.backlog.rescued and not laptop.project.is_running()

    laptop.commit({"feature_list.json": json.dumps(verified("a", "b"))})
    laptop.start().until(lambda: laptop.logs().count("halfway") == 2)
    os.killpg(laptop.process.pid, signal.SIGKILL)
    pod = deployment.pod_of(laptop.events(SessionStarted)[-1])
    deployment.kubectl("exec", pod, "--", "touch", "/tmp/go")
    wait_for(lambda: laptop.state.goal.state == "achieved")
