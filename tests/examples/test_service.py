"""A project with its own Dockerfile, PostgreSQL, a private dependency and a CLAUDE.md. Its agents are scripted."""

import base64
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pip
import pytest
import yaml

from orchestrator.sandbox.contract import PROJECT_LABEL
from orchestrator.shipped import shipped
from tests.conftest import unavailable
from tests.support.images import files_of, git_and_python, postgresql
from tests.support.leftovers import leftovers
from tests.support.team import wait_for

EXAMPLE = shipped("examples/service")
PASSWORD, BUILD_SECRET = "the-index-password", "the-build-secret"
SECRETS = (PASSWORD, BUILD_SECRET, base64.b64encode(f"team:{PASSWORD}".encode()).decode())


@pytest.fixture(scope="module")
def bases(images):
    """Stand-ins for python:3.12-slim and postgres:15."""
    if not (folder := postgresql()).is_dir():
        unavailable("PostgreSQL is not installed")
    client = files_of([str(folder / "psql")]) | git_and_python()
    extra = {"usr/lib/python3/dist-packages/pip": Path(pip.__path__[0])}
    paths = [f"ENV PATH={folder}:/usr/local/bin:/usr/bin:/bin"]
    programs = [
        *(folder / name for name in ("postgres", "initdb", "pg_isready")),
        *folder.parent.glob("lib/[pd][li][pc][gt]*.so"),
    ]
    server = files_of(list(map(str, programs))) | {
        f"/usr/share/postgresql/{folder.parent.name}",
        "/usr/share/zoneinfo/UTC",
    }
    bare = images.of_files(server, {"etc/passwd": "postgres:x:999:999::/:/bin/sh\n"}, paths)
    recipe = f"""FROM {bare}
    RUN mkdir /data && chown 999 /data
    USER 999
    RUN initdb --no-sync --auth=trust --no-locale /data
    CMD ["postgres", "-D", "/data", "-k", "/data", "-F"]"""
    database = f"{bare}-ready"
    images.client.images.build(fileobj=io.BytesIO(recipe.encode()), tag=database, rm=True)
    return images.of_files(client, extra, paths), database


def with_buildkit(team):
    """The first docker command that has it goes first on the PATH."""
    for folder in team.environment["PATH"].split(":"):
        trial = [f"{folder}/docker", "build", "--help"]
        if (
            os.path.exists(trial[0])
            and b"--secret"
            in subprocess.run(trial, env=os.environ | {"DOCKER_BUILDKIT": "1"}, capture_output=True).stdout
        ):
            (team.stage / "docker").symlink_to(trial[0])
            team.environment["PATH"] = f"{team.stage}:{team.environment['PATH']}"
            return
    unavailable("no docker command has BuildKit")


@pytest.fixture
def index():
    command, environment = [sys.executable, EXAMPLE / "index.py", "0"], {"INDEX_PASSWORD": PASSWORD}
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        yield server.stdout.readline().strip()
        server.kill()


@pytest.fixture
def settings(team, bases, index):
    """The example after `swarm init` and its README's edits, with local images and one build secret."""
    base, database = bases
    with_buildkit(team)
    shutil.copytree(EXAMPLE / "project", team.root, dirs_exist_ok=True)
    shutil.copytree(EXAMPLE / "recorded", team.root / "recorded")
    recipe = (team.root / "Dockerfile").read_text()
    uses = "AS test\nCOPY . /context\nRUN --mount=type=secret,id=licence grep -q secret /run/secrets/licence"
    (team.root / "Dockerfile").write_text(recipe.replace("AS test", uses))
    team.environment |= {"INDEX_PASSWORD": PASSWORD, "LICENCE": BUILD_SECRET}
    team.swarm("init", "--agent", "command")

    found = yaml.safe_load((team.root / "swarm.yaml").read_text())
    assert (found["sandbox"]["dockerfile"], found["sandbox"]["services"]["db"]["image"]) == (
        {"path": "Dockerfile"},
        "postgres:15",
    )
    for key, value in yaml.safe_load(
        (EXAMPLE / "settings.yaml").read_text().replace("http://127.0.0.2:8403", index)
    ).items():
        found[key] = found[key] | value if isinstance(value, dict) else value
    found["sandbox"]["dockerfile"] |= {"args": {"BASE": base}, "secrets": {"licence": "LICENCE"}}
    found["sandbox"]["services"]["db"]["image"] = database
    team.commit({"swarm.yaml": yaml.safe_dump(found)})
    (team.root / ".env").write_text(PASSWORD)  # beside the code, and not committed
    return found


@pytest.mark.timeout(500)
@pytest.mark.thorough
def test_four_detached_agents_achieve_it_and_no_secret_is_anywhere(team, images, settings):
    looking = (
        "(env; cat /proc/[0-9]*/environ; grep -r . ~/.swarm ~/.gitconfig /context/.env) > seen-$SWARM_TASK || true"
    )
    settings["agent"]["command"] = f"{looking}; {settings['agent']['command']}"
    team.commit({"swarm.yaml": yaml.safe_dump(settings), ".gitignore": "__pycache__/\n.env\n"})

    assert "Detached" in team.swarm("run", "--detach")
    ours = {"label": f"{PROJECT_LABEL}={team.project.id}"}
    containers = [container.attrs for container in images.client.containers.list(filters=ours, ignore_removed=True)]
    wait_for(lambda: not team.project.is_running())

    (notice,) = map(json.loads, (team.project.logs / "notices.jsonl").read_text().splitlines())
    assert (notice["event"], notice["state"], notice["message"]) == (
        "ended",
        "achieved",
        "4 tasks done, 5 tests passing",
    )
    assert leftovers(team, "docker") == [] and len({session.agent for session in team.state.team.sessions.values()}) > 1
    inside = team.upstream("grep", "-a", ".", "main", "--", "seen-*")
    tag = next(
        container["Config"]["Image"] for container in containers if "swarm-sandbox" in container["Config"]["Image"]
    )
    stored = [
        file.read_bytes()
        for top in (team.project.logs, team.project.state)
        for file in top.rglob("*")
        if file.is_file()
    ]
    everything = b"".join([*stored, inside.encode(), repr(containers).encode(), *images.client.images.get(tag).save()])
    assert "SWARM_TASK=total" in inside and b"/context/CLAUDE.md"[1:] in everything
    assert [secret for secret in SECRETS if secret.encode() in everything] == []


@pytest.mark.timeout(500)
@pytest.mark.thorough
def test_doctor_names_each_thing_that_is_misconfigured_in_turn(team, settings):
    def doctor(status=2, **changes):
        (team.root / "swarm.yaml").write_text(yaml.safe_dump(settings | {"sandbox": settings["sandbox"] | changes}))
        return " ".join(team.swarm("doctor", status=status).split())

    dockerfile, database = settings["sandbox"]["dockerfile"], settings["sandbox"]["services"]["db"]
    assert (
        "Dockerfile does not build" in (said := doctor(dockerfile=dockerfile | {"target": "tset"})) and "tset" in said
    )
    assert "$UNSET is not set" in doctor(dockerfile=dockerfile | {"secrets": {"licence": "UNSET"}})
    assert "the service `db` ended before it was ready" in (
        said := doctor(services={"db": database | {"command": "postgres -D /none"}})
    )
    assert 'could not access directory "/none"' in said
    assert "is not in `sandbox.allow`" in doctor(credentials=[])
    team.environment["INDEX_PASSWORD"] = "wrong"
    assert "answers 401. Check $INDEX_PASSWORD" in doctor()
    team.environment["INDEX_PASSWORD"] = PASSWORD

    healthy = doctor(status=0)
    assert (
        "1 pass and 4 fail" in healthy
        and "4 failing, such as tests/" in healthy
        and "at most; `agents` is 4" in healthy
    )
    team.git("rm", "-q", "--cached", "CLAUDE.md")
    team.git("commit", "-qm", "Forget it")
    said = doctor(services={})
    assert "CLAUDE.md it is not committed" in said and "add it to `sandbox.services`" in said
