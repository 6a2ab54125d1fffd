import pytest

from orchestrator.upstream.git import GitError
from orchestrator.upstream.repository import EMPTY_TREE, Repository


@pytest.fixture
def repository(tmp_path):
    repository = Repository(tmp_path / "upstream.git")
    repository.prepare("main")
    return repository


def test_answers_about_a_ref_follow_it_when_it_moves(repository):
    first = repository.commit(EMPTY_TREE, [], "Start")
    second = repository.commit_with(first, {"a.txt": b"a\n"}, "Add a file")
    for commit, old, names in ((first, None, []), (second, first, ["a.txt"])):
        repository.move("refs/heads/main", commit, old)
        assert list(repository.entries("main")) == names
        assert repository.merge_bases("main", second) == [commit]
        assert repository.resolve(repository.commit(EMPTY_TREE, ["main"], "On top") + "^") == commit


def test_a_cached_answer_needs_no_git_and_is_the_callers_own(repository, tmp_path):
    entries = {"a.txt": f"100644 blob {repository.store(b'a')}"}
    tree = repository.tree(entries)
    repository.entries(tree).clear()
    repository.git.directory.rename(tmp_path / "away")
    assert repository.entries(tree) == entries


def test_an_object_that_was_missing_is_read_once_it_arrives(repository, tmp_path):
    other = Repository(tmp_path / "other.git")
    other.prepare("main")
    commit = other.commit_with(other.commit(EMPTY_TREE, [], "Start"), {"a.txt": b"a\n"}, "Add a file")
    with pytest.raises(GitError):
        repository.entries(commit)
    repository.fetch(other.git.directory, commit, "refs/heads/main")
    assert list(repository.entries(commit)) == ["a.txt"]
