"""What is particular to GitLab, against a stand-in."""

import pytest

from tests.support.fake_gitlab import FakeGitLab


@pytest.fixture
def fake():
    with FakeGitLab() as server:
        yield server


@pytest.fixture
def forge(fake, connect):
    return connect("gitlab", fake.url, fake.name)


def test_a_merged_results_pipeline_counts_only_if_it_tested_the_head(fake, forge):
    head, merge = fake.commit("work", "a.txt", ""), "e" * 40
    pull = forge.open_pull_request("work", "main", "Title", "")
    fake.head_pipeline = {"sha": merge, "ref": f"refs/merge-requests/{pull.number}/merge"}
    fake.status(merge, "unit", "failure")
    fake.status(merge, "optional", "failure", allow_failure=True)
    fake.parents[merge] = ["a" * 40, "b" * 40]
    assert forge.feedback(pull) == []
    fake.parents[merge] = ["a" * 40, head]
    assert [each.body for each in forge.feedback(pull)] == ["unit"]


def test_an_internal_note_is_not_passed_on(fake, forge):
    number = fake.issue(fake.owner, "One", label="swarm")
    fake.comment(number, fake.owner, "Between us").is_internal = True
    fake.comment(number, fake.owner, "I changed the description")
    [issue] = forge.issues("swarm")
    assert [each.body for each in issue.comments] == ["I changed the description"] and not issue.edited_after_label


def test_a_blocked_member_and_a_stranger_cannot_write(fake, forge):
    blocked, stranger = fake.collaborator("write"), fake.collaborator(None)
    fake.accounts[blocked.name].state = "blocked"
    assert not forge.can_write(blocked.name) and not forge.can_write(stranger.name)
