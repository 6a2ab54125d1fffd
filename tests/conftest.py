"""Fixtures for tests of the whole product. Every agent in them is scripted, and every model a stand-in."""

import asyncio
import os
import shutil
from contextlib import closing
from functools import cache

import pytest
from hypothesis import settings

from orchestrator.agents.claude import Claude
from orchestrator.agents.codex import Codex
from orchestrator.agents.install import folder_of
from orchestrator.sandbox import bubblewrap, engine
from orchestrator.sandbox.choose import sweep
from tests.support.cluster.control_plane import PROGRAMS
from tests.support.cluster.whole import Cluster, Deployment
from tests.support.gitea import PROGRAM as GITEA
from tests.support.gitea import GiteaServer
from tests.support.images import Images
from tests.support.standin import StandIn
from tests.support.team import Team

# The same cases on every run. `--hypothesis-profile=default` looks for new ones.
settings.register_profile("repeatable", derandomize=True, deadline=None)
settings.load_profile("repeatable")


def thorough(*values):
    """A case that is left to `make test-thorough`."""
    return pytest.param(*values, marks=pytest.mark.thorough)


def unavailable(reason):
    """Skip what this machine cannot run, unless it is meant to run everything."""
    (pytest.fail if os.environ.get("SWARM_TEST_EVERYTHING") else pytest.skip)(reason)


@cache
def _problem(kind):
    return {"docker": engine.problem, "bubblewrap": bubblewrap.problem, "none": lambda: None}[kind]()


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    require("docker")
    if missing := [name for name in (*PROGRAMS, "nsenter", "iptables-restore", "ip") if not shutil.which(name)]:
        unavailable(f"{', '.join(missing)} not found: see CONTRIBUTING.md")
    if os.getuid():
        unavailable("the test nodes need root, to set their Pods' firewalls")
    with Cluster(tmp_path_factory.mktemp("cluster")) as whole:
        yield whole.start()


@pytest.fixture
def deployment(cluster):
    made = Deployment(cluster)
    yield made
    made.remove()


def require(kind):
    if problem := _problem(kind):
        unavailable(f"{kind}: {problem}")
    return kind


@pytest.fixture(params=["docker", thorough("bubblewrap")])
def isolated(request):
    return require(request.param)


@pytest.fixture(params=["docker", "bubblewrap", "none"])
def kind(request):
    return require(request.param)


def installed(cli):
    if not folder_of({"claude": Claude, "codex": Codex}[cli].package).is_dir():
        unavailable(f"{cli} is not downloaded: run `make clis`")
    return cli


@pytest.fixture(params=["claude", "codex"])
def cli(request):
    return installed(request.param)


@pytest.fixture
def new_team(tmp_path):
    teams = []

    def create(name="team", **options):
        teams.append(Team(tmp_path / name, **options))
        return teams[-1]

    yield create
    for team in teams:
        if team.process and team.process.poll() is None:
            team.process.terminate()
            try:
                team.process.wait(60)
            finally:
                team.process.kill()
        asyncio.run(sweep(team.project))
        assert "Traceback" not in team.output, team.output


@pytest.fixture
def team(new_team):
    return new_team()


@pytest.fixture(scope="module")
def images():
    require("docker")
    with closing(engine.connect()) as client:
        made = Images(client)
        yield made
        made.remove_all()


@pytest.fixture
def standin():
    with StandIn() as server:
        yield server


@pytest.fixture(scope="session")
def gitea(tmp_path_factory):
    """Its pages are short, so that every list has several."""
    if not shutil.which(GITEA):
        unavailable(f"{GITEA} not found: run `make test-thorough` with micromamba")
    with GiteaServer(tmp_path_factory.mktemp("gitea"), page_size=2) as server:
        yield server
