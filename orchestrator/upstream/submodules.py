"""The commits of all submodules, in one bare repository inside the upstream. They come from the user's copies alone."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from orchestrator.errors import SetupError
from orchestrator.inside.submodules import GITLINK, refs_of
from orchestrator.text import one_line
from orchestrator.upstream.repository import Change, Repository

_CONFIG = "[core]\n    bare = true\n[uploadpack]\n    allowAnySHA1InWant = true\n[maintenance]\n    auto = false\n"


class SubmoduleStore:
    def __init__(self, upstream: Repository) -> None:
        self.repository = Repository(upstream.git.directory / "submodules.git")

    def copy_from(self, home: Path, pins: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
        """Takes each path's commit, and those of the submodules in it. Yields them all as it goes."""
        for path, commit in pins:
            if has_copy := (home / path / ".git").exists():
                self._fetch(home / path, refs_of(path), commit)
            if not self._has(commit):
                cause = (
                    f"your copy of it lacks the pinned commit {commit[:12]}" if has_copy else "it is not initialised"
                )
                raise SetupError(
                    f"{one_line(path)} is a submodule, and {cause}. Run `git submodule update --init --recursive`, "
                    "or set `without: [submodules]` in swarm.yaml if agents can do without it."
                )
            yield path, commit
            yield from self.copy_from(home, self._pins_in(path, commit))

    def problem_with(self, work: Iterable[Change]) -> str | None:
        """A pin that only one sandbox could check out would break every clone."""
        for change in (change for change in work if change.mode == GITLINK and change.after):
            if self._is_whole(change.path, change.after or ""):
                continue
            if change.before is None:
                return f"{one_line(change.path)} is a nested repository. Remove its .git, and commit its files."
            return (
                f"{one_line(change.path)} is a submodule, and the user's copy lacks the commit that you pinned. Work "
                "in a submodule cannot land. Pin the old commit again, and `task ask` for the change."
            )
        return None

    def _is_whole(self, path: str, commit: str) -> bool:
        return self._has(commit) and all(self._is_whole(*pin) for pin in self._pins_in(path, commit))

    def _has(self, commit: str) -> bool:
        return self.repository.kind_of(commit) == "commit"

    def _pins_in(self, path: str, commit: str) -> list[tuple[str, str]]:
        files = self.repository.files(commit)
        return [(f"{path}/{name}", pin) for name, (mode, pin) in files.items() if mode == GITLINK]

    def _fetch(self, copy: Path, refs: str, commit: str) -> None:
        git = self.repository.git
        if not (git.directory / "refs").exists():
            git("init", "--bare", "--template=")
            (git.directory / "config").write_text(_CONFIG)
        fetch = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--update-shallow", "--", str(copy))
        for refspec in (f"+HEAD:{refs}/head", f"+refs/tags/*:{refs}/tags/*", f"+{commit}:{refs}/pins/{commit}"):
            git(*fetch, refspec, ok=(0, 1, 128))  # the caller checks for the one commit that matters
