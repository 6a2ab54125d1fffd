"""What every forge must do. Gitea is real, and GitHub and GitLab are stand-ins. A page holds two items."""

import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from orchestrator.forge import Comment, ForgeError
from tests.conftest import thorough
from tests.support.fake_forge import TOKEN
from tests.support.fake_github import FakeGitHub
from tests.support.fake_gitlab import FakeGitLab
from tests.support.gitea import SCOPES, eventually

BRANCH = "swarm/a+b&c=#1%2F"
LINES = "one\ntwo\nthree\n"


def next_second():
    time.sleep(1.01 - time.time() % 1)


@pytest.fixture(params=["github", "gitlab", thorough("gitea")])
def site(request, connect):
    if request.param == "gitea":
        gitea = request.getfixturevalue("gitea")
        repo = gitea.repository(gitea.user(), private=True)
        access = {"kind": "gitea", "url": gitea.url, "repo": repo.name}
        access["token"] = repo.collaborator("write", scopes=SCOPES).token
        yield SimpleNamespace(repo=repo, server=gitea, access=access, next_second=next_second)
        return
    with {"github": FakeGitHub, "gitlab": FakeGitLab}[request.param](page_size=2) as fake:
        access = {"kind": fake.kind, "url": fake.url, "repo": fake.name, "token": TOKEN}
        yield SimpleNamespace(repo=fake, server=fake, access=access, next_second=lambda: None)


@pytest.fixture
def repo(site):
    return site.repo


@pytest.fixture
def forge(site, connect):
    return connect(**site.access)


def test_issues_are_the_open_labelled_ones_with_their_comments_and_who_labelled_them(site, repo, forge):
    reader, writer, gone = repo.collaborator("read"), repo.collaborator("write"), repo.collaborator("write")
    first = repo.issue(reader, "Ünïcode 🐝", "Line one\nline two")
    repo.issue(reader, "Not labelled")
    assert forge.issues("swarm") == []
    repo.label(first, "swarm", repo.owner)
    repo.unlabel(first, "swarm", repo.owner)
    repo.label(first, "swarm", writer)
    repo.label(first, "other", repo.owner)
    comments = [(reader, "a"), (writer, "b"), (gone, "c")]
    for by, text in comments:
        repo.comment(first, by, text)
    repo.close(repo.issue(writer, "Closed", label="swarm"))
    second, third = repo.issue(writer, "No body", label="swarm"), repo.issue(gone, "Orphan", label="swarm")
    site.server.delete_user(gone)

    found = forge.issues("swarm")

    assert [(each.number, each.title, each.body, each.author, each.labelled_by) for each in found] == [
        (first, "Ünïcode 🐝", "Line one\nline two", reader.name, writer.name),
        (second, "No body", "", writer.name, writer.name),
        (third, "Orphan", "", "", ""),
    ]
    assert found[0].comments == (Comment(reader.name, "a"), Comment(writer.name, "b"), Comment("", "c"))
    assert found[0].url.startswith(site.access["url"])
    for label in ("a&state=closed #+%", "swarm,other", "None"):
        number = repo.issue(writer, "Odd", label=label)
        assert [each.number for each in forge.issues(label)] == [number]


def test_an_edit_after_the_label_shows_until_the_label_is_put_on_again(site, repo, forge):
    reader = repo.collaborator("read")
    body, title, relabelled = numbers = [repo.issue(reader, "Harmless", "Harmless") for _ in range(3)]
    for number in numbers:
        repo.label(number, "swarm", repo.owner)
    forge.issues("swarm")
    site.next_second()
    repo.edit(body, reader, body="Changed")
    repo.edit(title, reader, title="Changed")
    repo.edit(relabelled, reader, body="Changed")
    repo.unlabel(relabelled, "swarm", repo.owner)
    repo.label(relabelled, "swarm", repo.owner)
    assert [each.edited_after_label for each in forge.issues("swarm")] == [True, True, False]


def test_only_writers_can_write(repo, forge):
    reader, writer = repo.collaborator("read"), repo.collaborator("write")
    assert forge.can_write(repo.owner.name) and forge.can_write(writer.name)
    odd = ["", "..", "nobody", "ci[bot]", f"{writer.name}/permission?", f"x/../{writer.name}", f"{writer.name}#"]
    assert [name for name in (reader.name, *odd) if forge.can_write(name)] == []
    repo.grant(writer, "read")
    assert not forge.can_write(writer.name)


def test_a_pull_request_is_opened_once_updated_and_followed_to_its_end(site, repo, forge, connect):
    head = repo.commit(BRANCH, "a.txt", LINES)
    repo.commit("release", "b.txt", LINES)
    repo.pull_from_fork(repo.collaborator("read"), BRANCH)
    assert forge.pull_request(BRANCH) is None

    pull = forge.open_pull_request(BRANCH, "main", "Title", "")
    assert (pull.state, pull.head, pull.base, pull.title, pull.body) == ("open", head, "main", "Title", "")
    assert connect(**site.access).open_pull_request(BRANCH, "release", "Again", "") == pull
    assert len(repo.pull_requests()) == 2
    repo.label(pull.number, "swarm", repo.owner)
    assert forge.issues("swarm") == []

    forge.update_pull_request(pull.number, "release", "New", "Text")
    assert forge.pull_request(BRANCH) == replace(pull, base="release", title="New", body="Text")
    forge.close_pull_request(pull.number)
    assert forge.pull_request(BRANCH).state == "closed"

    second = forge.open_pull_request(BRANCH, "main", "Second", "")
    repo.merge(second.number, "squash", delete_branch=True)
    for client in (forge, connect(**site.access)):
        found = client.pull_request(BRANCH)
        assert (found.number, found.state, found.head) == (second.number, "merged", head)
        assert client.pull_request("swarm/a") is None
    with pytest.raises(ForgeError) as refused:
        forge.open_pull_request("not-pushed", "main", "Title", "")
    assert not refused.value.is_passing


def test_feedback_is_what_is_still_asked_for_and_what_still_fails(repo, forge):
    head = repo.commit("work", "a.txt", LINES)
    pull = forge.open_pull_request("work", "main", "Title", "")
    assert forge.feedback(pull) == []
    one, two, three = (repo.collaborator("write") for _ in range(3))
    repo.comment(pull.number, one, "Plain")
    repo.review(pull.number, one, "Change it", "REQUEST_CHANGES", [("a.txt", 2, "Here")])
    repo.dismiss(pull.number, repo.review(pull.number, two, "Dismissed", "REQUEST_CHANGES"))
    repo.review(pull.number, two, "Good", "APPROVED", [("a.txt", 1, "A nit")])
    repo.resolve(pull.number, repo.review(pull.number, three, "", inline=[("a.txt", 3, "Done"), ("a.txt", 3, "Yes")]))
    repo.review(pull.number, three, "A remark")
    repo.review(pull.number, three, "Draft", "PENDING", [("a.txt", 1, "Draft")])
    for name, state in [("mended", "failure"), ("unit", "success"), ("mended", "success"), ("slow", "pending")]:
        repo.status(head, name, state)
    repo.status(head, "unit", "failure", "3 failed", "https://ci.example/1")
    repo.status(head, "lint", "error")

    found = forge.feedback(pull)

    assert sorted((each.kind, each.body, each.author, each.path, each.line) for each in found) == [
        ("check", "lint", "", "", 0),
        ("check", "unit\n3 failed", "", "", 0),
        ("comment", "A nit", two.name, "a.txt", 1),
        ("comment", "A remark", three.name, "", 0),
        ("comment", "Change it", one.name, "", 0),
        ("comment", "Here", one.name, "a.txt", 2),
        ("comment", "Plain", one.name, "", 0),
    ]
    assert "https://ci.example/1" in [each.url for each in found]
    repo.status(head, "lint", "error")
    ids = {each.id for each in found}
    assert {each.id for each in forge.feedback(pull)} == ids

    new_head = repo.commit("work", "b.txt", LINES, is_new_branch=False)
    repo.status(new_head, "lint", "error")
    eventually(lambda: forge.pull_request("work").head == new_head)
    [check] = [each for each in forge.feedback(forge.pull_request("work")) if each.kind == "check"]
    assert new_head in check.id and check.id not in ids


def test_a_wrong_token_or_repository_is_a_lasting_error_that_names_the_remedy(site, connect):
    for change, remedy in [({"token": "wrong-secret"}, "valid token in $FORGE_TOKEN"), ({"repo": "a/b"}, "forge.repo")]:
        forge = connect(**site.access | change)
        for call in (forge.issues, forge.pull_request, forge.can_write):
            with pytest.raises(ForgeError) as caught:
                call(site.repo.owner.name)
            assert remedy in str(caught.value) and "wrong-secret" not in str(caught.value)
            assert not caught.value.is_passing
