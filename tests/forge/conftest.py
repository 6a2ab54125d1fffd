import shutil

import pytest

from orchestrator.config.forge import ForgeSettings
from orchestrator.forge import open_forge
from tests.conftest import unavailable
from tests.support.fake_forge import TOKEN
from tests.support.gitea import PROGRAM, GiteaServer


@pytest.fixture(scope="session")
def gitea(tmp_path_factory):
    """Its pages are short, so that every list has several."""
    if not shutil.which(PROGRAM):
        unavailable(f"{PROGRAM} not found: run `make test-thorough` with micromamba")
    with GiteaServer(tmp_path_factory.mktemp("gitea"), page_size=2) as server:
        yield server


@pytest.fixture
def connect(monkeypatch):
    def opened(kind, url, repo, token=TOKEN):
        monkeypatch.setenv("FORGE_TOKEN", token)
        return open_forge(ForgeSettings(kind=kind, url=url, repo=repo, token_env="FORGE_TOKEN"))

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return opened
