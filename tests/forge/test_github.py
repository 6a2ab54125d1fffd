"""What is particular to GitHub, against a stand-in."""

import pytest

from orchestrator.forge import ForgeError
from orchestrator.forge.github import api_url
from tests.support.fake_forge import Answer
from tests.support.fake_github import FakeGitHub


@pytest.fixture
def fake():
    with FakeGitHub(page_size=2) as server:
        yield server


@pytest.fixture
def forge(fake, connect):
    return connect("github", fake.url, fake.name)


def test_the_api_is_found_from_the_web_address():
    assert api_url("https://github.com") == "https://api.github.com"
    assert api_url("https://acme.ghe.com") == "https://api.acme.ghe.com"
    assert api_url("https://git.acme.example") == "https://git.acme.example/api/v3"


def test_check_runs_that_failed_are_feedback(fake, forge):
    head = fake.commit("work", "a.txt", "")
    runs = [("a", "failure"), ("a", "success"), ("b", None), ("c", "cancelled"), ("d", "timed_out"), ("e", "failure")]
    fake.check_runs[head] = [{"name": name, "conclusion": end, "output": {"title": None}} for name, end in runs]
    fake.check_runs[head][-1]["output"] = {"title": "2 errors", "summary": "In a.txt"}
    found = forge.feedback(forge.open_pull_request("work", "main", "Title", ""))
    assert [each.body for each in found] == ["d", "e\n2 errors\nIn a.txt"]


@pytest.mark.parametrize(
    ("problem", "is_passing", "retry_after"),
    [({"type": "RATE_LIMITED"}, True, 60), ({"type": "FORBIDDEN"}, False, None), ({"message": "Oops"}, True, None)],
)
def test_an_error_of_graphql_comes_with_the_status_200(fake, forge, problem, is_passing, retry_after):
    fake.issue(fake.owner, "One", label="Swarm")
    fake.fail(Answer(200, {"data": None, "errors": [problem]}), on="graphql")
    with pytest.raises(ForgeError) as caught:
        forge.issues("swarm")
    assert (caught.value.is_passing, caught.value.retry_after) == (is_passing, retry_after)
    assert forge.issues("swarm")[0].labelled_by == fake.owner.name
