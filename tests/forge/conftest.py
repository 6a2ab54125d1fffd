import pytest

from orchestrator.config.forge import ForgeSettings
from orchestrator.forge import open_forge
from tests.support.fake_forge import TOKEN


@pytest.fixture
def connect(monkeypatch):
    def opened(kind, url, repo, token=TOKEN):
        monkeypatch.setenv("FORGE_TOKEN", token)
        return open_forge(ForgeSettings(kind=kind, url=url, repo=repo, token_env="FORGE_TOKEN"))

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return opened
