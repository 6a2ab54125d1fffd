import subprocess
import sys

import pytest
from pydantic import ValidationError

from orchestrator.config.forge import ForgeSettings
from orchestrator.errors import SetupError
from orchestrator.forge import open_forge


def test_the_defaults_follow_the_kind():
    settings = ForgeSettings(kind="GitLab", repo="/a/b/c.git", issues=" swarm", url=None)
    assert (settings.url, settings.repo, settings.token_env) == ("https://gitlab.com", "a/b/c", "GITLAB_TOKEN")
    assert (settings.issues.label, settings.every) == ("swarm", 60)


@pytest.mark.parametrize(
    ("kind", "typed", "url"),
    [
        ("github", "https://api.github.com/", "https://github.com"),
        ("github", "www.github.com/A/b", "https://github.com"),
        ("github", "https://api.acme.ghe.com", "https://acme.ghe.com"),
        ("github", "https://git.example/api/v3/", "https://git.example"),
        ("gitlab", "git.example:8443/api/v4", "https://git.example:8443"),
        ("gitea", "http://example.com/git/a/b.git", "http://example.com/git"),
        ("gitea", "http://a/b", "http://a/b"),
    ],
)
def test_the_address_is_read_as_people_type_it(kind, typed, url):
    assert ForgeSettings(kind=kind, repo="a/b", url=typed).url == url


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kind": "gitea"}, "needs the server's address"),
        ({"kind": "svn"}, "'github', 'gitlab' or 'gitea'"),
        ({"repo": "a"}, "owner/name"),
        ({"repo": "a/.."}, "owner/name"),
        ({"repo": "https://github.com/a/b"}, "belongs in `url`"),
        ({"repo": "a/b/c"}, "Only GitLab"),
        ({"url": "https://me:secret@example.com"}, "no password"),
        ({"url": "git@example.com:a/b.git"}, "starts with https"),
        ({"url": "https://example.com/?tab=1"}, "no `?`"),
        ({"issues": " "}, "at least 1"),
    ],
)
def test_a_bad_setting_is_refused_with_its_remedy(change, message):
    with pytest.raises(ValidationError) as caught:
        ForgeSettings(**{"kind": "github", "repo": "a/b"} | change)
    [error] = caught.value.errors()
    assert message in error["msg"]


@pytest.mark.parametrize(("token", "message"), [(" ", "is not set"), ("a\nb", "line break"), ("tökén", "character")])
def test_a_missing_or_mangled_token_is_refused(monkeypatch, token, message):
    monkeypatch.setenv("GITHUB_TOKEN", token)
    with pytest.raises(SetupError, match=rf"\$GITHUB_TOKEN .*{message}"):
        open_forge(ForgeSettings(kind="github", repo="a/b"))


def test_the_package_loads_without_the_extras_and_names_the_one_to_install():
    program = """import sys
sys.modules.update(github=None, gitlab=None, requests=None)
from orchestrator.forge import ForgeSettings, open_forge
open_forge(ForgeSettings(kind="gitlab", repo="a/b"))"""
    said = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr.splitlines()[-1]
    assert "SetupError" in said and "pip install '.[gitlab]'" in said
