"""The user's own base image, with swarm's layer on it. Bases are made here, from this machine's files."""

import io
import re
import secrets
import shutil
import subprocess
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from orchestrator.sandbox import engine
from orchestrator.sandbox.host import host_python
from tests.conftest import require

BASICS = ["sh", "cat", "cp", "ln", "mkdir", "chown", "grep", "id"]


def files_of(programs):
    """The programs, and the libraries that they load."""
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    return {*programs, *re.findall(r"(/\S+) \(0x", listing)}


def git_and_python():
    def ask(*command):
        return Path(subprocess.check_output(command, text=True).strip())

    helpers = ask("git", "--exec-path")
    library = ask(host_python(), "-c", "import sysconfig; print(sysconfig.get_path('stdlib'))")
    programs = [
        shutil.which("git"),
        host_python(),
        helpers / "git",
        helpers / "git-remote-http",
        *library.glob("lib-dynload/*.so"),
    ]
    modules = [
        path for path in library.rglob("*.py") if not {"test", "site-packages"} & set(path.parts) and path.exists()
    ]
    return {*files_of(list(map(str, programs))), *map(str, modules)}


@pytest.fixture
def base_image():
    require("docker")
    made = []
    with closing(engine.connect()) as client:

        def create(files):
            content = io.BytesIO()
            with tarfile.open(fileobj=content, mode="w", dereference=True) as archive:
                for path in files | files_of([shutil.which(name) for name in BASICS]):
                    archive.add(path)
                archive.add("/bin/sh")
            made.append(f"swarm-test-base:{secrets.token_hex(4)}")
            changes = ["ENV FROM_THE_BASE=yes", 'ENTRYPOINT ["/no/such/program"]', f"LABEL swarm.test={made[-1]}"]
            client.api.import_image_from_data(content.getvalue(), *made[-1].split(":"), changes=changes)
            return made[-1]

        yield create
        for name in made:
            for tag in [
                tag for image in client.images.list(filters={"label": f"swarm.test={name}"}) for tag in image.tags
            ]:
                client.images.remove(tag, force=True)
            client.images.prune(filters={"label": f"swarm.test={name}"})


def test_an_agent_and_the_gate_run_on_the_users_image_whose_layer_is_cached(team, base_image):
    check = 'test "$FROM_THE_BASE" = yes -a "$(id -u)" = 1000 -a ! -e /usr/bin/ls'
    script = f"{check} && harness --help && echo 1 > made && git add . && git commit -qm Make && task done"
    tasks = [{"id": "only", "verify": f"{check} && test -e made"}]
    team.configure(script, "docker", tasks, attempts=1, sandbox={"image": base_image(git_and_python())})

    assert "Building the sandbox image" in team.swarm("run")
    assert "Building" not in team.swarm("run")


def test_a_base_that_cannot_be_given_git_is_refused_with_the_cause(team, base_image):
    team.configure("true", "docker", sandbox={"image": base_image(set())})

    assert "the image has no git" in team.swarm("run", status=2)
