"""Names that one file system tells apart, and another does not."""

import pytest

from orchestrator.upstream.repository import Repository
from orchestrator.upstream.twins import new_twin


@pytest.mark.parametrize(
    ("before", "after", "is_refused"),
    [
        (["a/b/File"], ["a/b/File", "a/b/file"], True),
        (["a/b/one"], ["a/b/one", "a/B/two"], True),
        (["readme"], ["readme", "README/x"], True),
        (["caf\u00e9"], ["caf\u00e9", "cafe\u0301"], True),
        (["x"], ["new/[A]", "new/[a]"], True),
        (["File"], ["file"], False),
        (["a/file"], ["a/file", "b/File"], False),
        (["Old/x", "old/x"], ["Old/x", "old/x", "old/y"], False),
    ],
)
def test_only_a_new_twin_is_refused(tmp_path, before, after, is_refused):
    repository = Repository(tmp_path / "upstream.git")
    repository.prepare("main")
    repository.git("config", "core.fsync", "none")
    empty = repository.commit(repository.tree({}), [], "Start")
    old, new = (repository.commit_with(empty, dict.fromkeys(paths, b""), "Files") for paths in (before, after))

    assert bool(new_twin(repository, old, new, repository.changes(old, new))) == is_refused
