"""Nothing that a sandbox wrote runs on the host or is read there, and all of it is the user's to delete."""

import asyncio
import json
import os
import shutil
import stat
import sys
import sysconfig
import tempfile
from pathlib import Path

import psutil
import pytest

from orchestrator.journal.events import PushLanded
from orchestrator.sandbox.contract import DISK_LABEL, PROJECT_LABEL
from orchestrator.sandbox.docker import DockerDisks
from orchestrator.shipped import shipped
from tests.conftest import require, thorough, unavailable
from tests.support.team import shell, verified


def test_planted_hooks_monitors_and_filters_never_run_on_the_host(team, isolated, tmp_path):
    marker = tmp_path / "ran-on-the-host"
    script = f"""
    printf '#!/bin/sh\\ntouch {marker} || true\\n' > payload; chmod +x payload
    mkdir -p hooks .git/hooks
    for hook in post-checkout post-merge pre-receive proc-receive reference-transaction; do
        cp payload hooks/$hook; cp payload .git/hooks/$hook
    done
    echo '* filter=evil merge=evil diff=evil' > .gitattributes
    git add -A; git commit -qm Plant; task done
    for key in core.fsmonitor filter.evil.clean filter.evil.smudge merge.evil.driver diff.evil.textconv; do
        git config $key 'touch {marker}'
    done
    echo unlanded > unlanded
    kill -9 -1
    """
    team.configure(script, isolated, tasks=[{"id": "only", "verify": "./payload || true"}]).start().finish()
    team.swarm("status")
    team.swarm("clean")

    assert "payload" in team.files() and "unlanded" in team.files("refs/rescue/agent-01/1")
    assert not marker.exists()


def test_a_symlink_at_the_reports_path_or_the_task_lists_reads_nothing_of_the_hosts(team, isolated, tmp_path):
    secret = tmp_path / "secret.tap"
    secret.write_text("1..1\nok 1 - the host's secret\n")
    script = f"echo 'ln -sf {secret} \"$1\"' > suite.sh; git commit -qam Link; task done; true"
    suite = {"name": "unit", "run": "sh suite.sh {report}"}
    files = {"suite.sh": "printf '1..1\\nok 1 - honest\\n' > \"$1\"\n"}
    output = team.configure(script, isolated, tasks=["only"], tests=[suite], files=files, attempts=1).start().finish(3)

    assert "Refused" in team.logs() and team.events(PushLanded) == []
    assert "host's secret" not in output + team.logs() + repr(team.events(object))


def test_a_tree_that_would_plant_a_git_folder_is_refused(team):
    agent = team.configure().start().puppet()
    refusal = agent.fail("""
        config=$(echo '[core] fsmonitor = evil' | git hash-object -w --stdin)
        folder=$(printf '100644 blob %s\\tconfig\\n' $config | git mktree)
        tree=$({ git ls-tree HEAD; printf '040000 tree %s\\t.git\\n' $folder; } | git mktree)
        git push origin $(git commit-tree $tree -p HEAD -m Plant):refs/for/main""")

    assert "hasDotgit" in refusal
    assert team.events(PushLanded) == []


def test_escape_sequences_from_an_agent_reach_neither_the_terminal_nor_the_logs(team):
    script = r"""printf '\033]0;title\007\033[2Jshown\n'; echo 1 > a; git add a
    git commit -qm "$(printf '\033[31m[bold]red')"; task done"""
    output = team.configure(script, tasks=[{"id": "only", "verify": "true"}]).start().finish()

    assert "[bold]red" in output and "agent-01/1   | shown" in team.swarm("logs")
    assert "\x1b" not in output + team.logs()


@pytest.fixture(scope="module")
def public_python():
    """An interpreter and packages that every user can read, as root's own may not be."""
    if os.getuid() != 0:
        yield sys.executable, ""
        return
    python = os.path.realpath(sys.executable)
    if not all(folder.stat().st_mode & stat.S_IXOTH for folder in Path(python).parents):
        python = f"/usr/bin/python3.{sys.version_info.minor}"
    if not os.path.exists(python):
        unavailable("no Python of this version is readable by other users")
    with tempfile.TemporaryDirectory() as folder:
        unneeded = shutil.ignore_patterns(
            "*mypy*",
            "pip",
            "hypothesis",
            "*pytest*",
            "*.pth",
            "grimp",
            "playwright",
            "ruff",
            "pygments",
            "orchestrator",
        )
        shutil.copytree(sysconfig.get_path("purelib"), folder, ignore=unneeded, dirs_exist_ok=True)
        for name in ("orchestrator", "test_harness", "containers"):
            shutil.copytree(shipped(name), f"{folder}/{name}")
        shutil.copy(shipped("AGENT_PROMPT.md"), folder)
        yield python, folder


@pytest.mark.parametrize(
    ("uid", "kind"),
    [(501, "docker"), (1000, "bubblewrap"), *map(thorough, (0, 1000, 0, 501), ["docker"] * 2 + ["bubblewrap"] * 2)],
)
def test_it_works_for_any_host_uid_who_can_then_delete_all_that_is_left(uid, kind, public_python):
    if os.getuid() not in (0, uid):
        pytest.skip("only root can try other users")
    home = Path(tempfile.mkdtemp())
    try:
        _run_as(uid, require(kind), home, *public_python)
    finally:
        shutil.rmtree(home, ignore_errors=True)


def _run_as(uid, kind, home, python, packages):
    script = """
    set -e
    umask 077; git init -q -b main project; cd project
    cat > swarm.yaml <<'END'
    sandbox: {kind: KIND}
    agent:
      cli: command
      command: |
        [ "$(id -u)" != 0 ] || exit 1
        mkdir -p ~/cache/locked; touch ~/cache/locked/file; chmod 0 ~/cache/locked; chmod 500 ~/cache
        touch made; git add made; git commit -qm Make; task done
END
    echo '[{"id": "only", "verify": "test -e made"}]' > feature_list.json
    "$0" -m orchestrator.commands run -n 1
    cd ..; rm -r project
    """.replace("KIND", kind)
    os.chown(home, uid, -1)
    command = ["sh", "-c", script, python]
    if os.getuid() != uid:
        groups = f"--groups={os.stat('/var/run/docker.sock').st_gid}" if kind == "docker" else "--clear-groups"
        command = ["setpriv", f"--reuid={uid}", f"--regid={uid}", groups, *command]
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "PYTHONPATH": packages}
    assert "Achieved" in shell(command, home, environment).stdout


def test_a_mac_is_kept_awake_for_as_long_as_the_run_lasts(team):
    """A script stands in for macOS's `caffeinate`."""
    program, said = team.stage / "caffeinate", team.stage / "caffeinate.txt"
    program.write_text(f'#!/bin/sh\necho $$ "$@" > {said}.new; mv {said}.new {said}; exec sleep 100\n')
    program.chmod(0o755)
    team.environment["PATH"] += f":{team.stage}"
    agent = team.configure(tasks=verified("a")).start().puppet()
    pid, *arguments = team.until(lambda: said.exists() and said.read_text().split())

    assert arguments == ["-i", "-s", "-w", str(team.process.pid)] and psutil.pid_exists(int(pid))
    agent.finish()
    team.finish()
    assert not psutil.pid_exists(int(pid))


@pytest.mark.parametrize("version", ["1.41", "1.52", "1.53"])
def test_workspaces_are_measured_in_every_version_of_dockers_api(standin, monkeypatch, version):
    """A loopback server stands in for the engine, with each version's shape of `/system/df`."""
    labels = {PROJECT_LABEL: "ours", DISK_LABEL: "agent-01"}
    volumes = [{"Labels": found, "UsageData": {"Size": 7}} for found in (labels, labels, None)]
    usage = {"Volumes": volumes} if version == "1.41" else {"VolumeUsage": {"TotalSize": 21, "Items": volumes}}
    standin.files = {"/version": json.dumps({"ApiVersion": version}), f"/v{version}/system/df": json.dumps(usage)}
    monkeypatch.setenv("DOCKER_HOST", standin.url.replace("http", "tcp"))

    assert asyncio.run(DockerDisks("ours").disk_sizes()) == {"agent-01": 14}
    assert "verbose=true" in standin.requests[-1][0]
