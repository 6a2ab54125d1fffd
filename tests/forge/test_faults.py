"""Outages, limits and odd replies, from stand-in servers."""

import os
import subprocess
import time

import pytest

from orchestrator.forge import ForgeError, base, rest
from tests.support.fake_forge import TOKEN, Answer, LoopbackServer
from tests.support.fake_github import FakeGitHub
from tests.support.fake_gitlab import FakeGitLab

HTML = b"<html>\n<h1>Bad gateway</h1>\n</html>"
KINDS = ["github", "gitlab", "gitea"]


@pytest.fixture(params=[FakeGitHub, FakeGitLab])
def fake(request):
    with request.param() as server:
        yield server


@pytest.fixture
def forge(fake, connect):
    return connect(fake.kind, fake.url, fake.name)


@pytest.fixture
def server():
    with LoopbackServer() as made:
        yield made


@pytest.fixture
def elsewhere():
    with LoopbackServer() as made:
        yield made


def failure(call, *arguments):
    with pytest.raises(ForgeError) as caught:
        call(*arguments)
    assert str(caught.value).isprintable() and TOKEN not in str(caught.value) and len(str(caught.value)) < 500
    return caught.value


@pytest.mark.parametrize("kind", KINDS)
def test_each_failure_is_one_request_and_says_whether_it_passes(kind, server, connect):
    forge = connect(kind, server.url, "a/b")
    reset = int(time.time()) + 600
    for answer, words, is_passing, retry_after in [
        (Answer(500, {"message": f"broke\n\x1b[31m{TOKEN}" * 99}), "500: broke [token]", True, None),
        (Answer(502, HTML), "failed (502)", True, None),
        (Answer(503, HTML, {"Retry-After": 20}), "503", True, 20),
        (Answer(200, HTML), "not JSON", True, None),
        (Answer(200, b"\xff\xfe\xfd"), "not JSON", True, None),
        (Answer(200), "empty reply", True, None),
        (Answer(204), "empty reply", True, None),
        (Answer(200, None), "wrong shape", True, None),
        (Answer(200, {}), "wrong shape", True, None),
        (Answer(200, [None, {"id": 1}]), "wrong shape", True, None),
        (Answer(cut="before"), "did not answer", True, None),
        (Answer(200, [1, 2, 3], cut="within"), "did not answer", True, None),
        (Answer(429, b"Retry later", {"Retry-After": 120}), "rate", True, 120),
        (Answer(429, headers={"Retry-After": "soon"}), "rate", True, 60),
        (Answer(429, headers={"RateLimit-Remaining": 0, "RateLimit-Reset": reset}), "rate", True, 600),
        (Answer(403, headers={"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": reset}), "rate", True, 600),
        (Answer(403, headers={"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 5}), "rate", True, 1),
        (Answer(403, {"message": "You have exceeded a secondary rate limit"}), "rate", True, 60),
        (Answer(403, {"message": "No"}, {"X-RateLimit-Remaining": 9}), "permission", False, None),
        (Answer(401, {"message": f"{TOKEN} has expired"}), "valid token", False, None),
    ]:
        server.requests.clear()
        server.fail(answer)
        error = failure(forge.issues, "swarm")
        assert words in str(error) and len(server.requests) == 1, answer
        assert error.is_passing == is_passing, answer
        assert error.retry_after == (retry_after and pytest.approx(retry_after, rel=0.1)), answer
    server.fail(Answer(200, []))
    assert forge.issues("swarm") == []


@pytest.mark.parametrize("kind", KINDS)
def test_a_server_that_hangs_or_is_down_is_a_passing_error(kind, connect, monkeypatch):
    monkeypatch.setattr(rest, "TIMEOUT", 1)
    with LoopbackServer() as server:
        forge = connect(kind, server.url, "a/b")
        server.fail(Answer(cut="never"))
        assert "timed out" in str(hung := failure(forge.issues, "swarm"))
    assert "refused" in str(down := failure(forge.issues, "swarm"))
    assert hung.is_passing and down.is_passing


@pytest.mark.parametrize("kind", KINDS)
def test_the_token_follows_no_redirect_or_link_to_another_server(kind, server, elsewhere, connect):
    forge = connect(kind, server.url, "a/b")
    for status in (301, 302, 307, 308):
        for target in (elsewhere.url, elsewhere.url.replace("127.0.0.1", "localhost")):
            server.fail(Answer(status, headers={"Location": f"{target}/api/v3/moved"}))
            assert not failure(forge.issues, "swarm").is_passing
    server.fail(Answer(200, [], {"Link": f'<{elsewhere.url}/api/x?after=a%3D&page=2>; rel="next"'}))
    server.fail(Answer(200, []))
    assert forge.issues("swarm") == []
    assert server.requests[-1].query.items() >= {"after": "a=", "page": "2", "labels": "swarm"}.items()
    assert elsewhere.requests == []


@pytest.mark.parametrize("kind", KINDS)
def test_a_login_in_netrc_does_not_replace_the_token(kind, server, connect, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password mine\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    server.fail(Answer(200, []))
    connect(kind, f"{server.url}/sub/path/", "a/b").issues("swarm")
    [request] = server.requests
    assert request.headers["Authorization"].endswith(TOKEN) and request.path.startswith("/sub/path/api/v")


def test_git_sends_the_token_to_the_clone_url_alone(server, elsewhere, connect, tmp_path):
    remote = connect("gitea", server.url, "a/b").remote()
    server.fail(Answer(302, headers={"Location": f"{elsewhere.url}/a/b.git/info/refs?service=git-upload-pack"}))
    for url in (remote.url, f"{server.url}/a/b.git-other", f"{elsewhere.url}/a/b.git"):
        subprocess.run(["git", "ls-remote", url], cwd=tmp_path, env=os.environ | remote.env, capture_output=True)
    assert ["Authorization" in each.headers for each in server.requests + elsewhere.requests] == [True, False, False]
    assert repr(remote) == f"GitRemote(url='{server.url}/a/b.git')"


def test_pages_that_never_end_are_an_error(server, connect, monkeypatch):
    monkeypatch.setattr(rest, "MAX_PAGES", 3)
    for _ in range(3):
        server.fail(Answer(200, [], {"Link": '</?page=2>; rel="next"'}))
    assert "more than 3 pages" in str(failure(connect("gitea", server.url, "a/b").issues, "swarm"))


@pytest.mark.parametrize("lost", [Answer(cut="before"), Answer(504, HTML), Answer(201)])
def test_a_pull_request_whose_reply_was_lost_is_not_sent_again(fake, forge, lost):
    fake.commit("work", "a.txt", "")
    fake.fail(lost, on="POST", after_acting=True)
    assert failure(forge.open_pull_request, "work", "main", "Title", "").is_passing
    assert forge.open_pull_request("work", "main", "Title", "").number == 1
    assert [each.method for each in fake.requests].count("POST") == 1


def test_a_pull_request_that_the_list_did_not_show_yet_is_found_after_the_refusal(fake, forge):
    fake.commit("work", "a.txt", "")
    first = forge.open_pull_request("work", "main", "Title", "")
    fake.fail(Answer(200, []), on="GET")
    assert forge.open_pull_request("work", "main", "Title", "") == first


def test_an_outage_is_never_taken_for_no_access_or_a_deleted_issue(fake, forge):
    fake.issue(fake.owner, "One", label="swarm")
    fake.issue(fake.owner, "Two", label="swarm")
    fake.fail(Answer(502, HTML), on="permission|members")
    assert failure(forge.can_write, fake.owner.name).is_passing
    fake.fail(Answer(502, HTML), on="issues/1/")
    assert failure(forge.issues, "swarm").is_passing
    fake.fail(Answer(404, {"message": "Not Found"}), on="issues/1/")
    assert failure(forge.issues, "swarm").is_passing
    assert [each.title for each in forge.issues("swarm")] == ["One", "Two"]


def test_a_poll_reads_only_the_issues_that_changed_even_after_a_rate_limit(fake, forge):
    def poll():
        fake.requests.clear()
        return forge.issues("swarm")

    for number in range(1, 26):
        fake.issue(fake.owner, f"Issue {number}", label="swarm")
    fake.page_size = 10
    fake.fail(Answer(429), on="issues/21/")
    assert failure(poll).retry_after
    assert len(first := poll()) == 25 and len(fake.requests) == 3 + 5 * 2
    assert poll() == first and len(fake.requests) == 3
    fake.comment(7, fake.owner, "New")
    assert poll()[6].comments[0].body == "New" and len(fake.requests) <= 3 + 3


@pytest.mark.parametrize("reason", ["just changed", "expired"])
def test_a_change_that_the_list_does_not_show_is_still_seen(fake, forge, monkeypatch, reason):
    if reason == "expired":
        monkeypatch.setattr(base, "CACHE_SECONDS", 0)
    else:
        fake.clock = int(time.time())
    comment = fake.comment(fake.issue(fake.owner, "One", label="swarm"), fake.owner, "Before")
    forge.issues("swarm")
    comment.body = "After"
    assert forge.issues("swarm")[0].comments[0].body == "After"
