"""Which files agents may not change."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from orchestrator.config import gitignore
from orchestrator.config.load import CONFIG_FILE
from orchestrator.config.proposal import PROPOSAL_FILE
from orchestrator.rules.checkers import Checkers
from orchestrator.tasks import LOCK_FOLDER, NOTES_FOLDER

# Whatever the user approves. A commit in the state folders would plant the harness's cached answers, or overwrite the
# journal on a pull. Locks are not work, so only another spelling of their folder meets this rule.
NEVER_OPENED = (CONFIG_FILE, PROPOSAL_FILE, NOTES_FOLDER, LOCK_FOLDER, ".harness", ".swarm", "agent_logs")

# An agent CLI, CI or git-lfs obeys these. They could instruct an evaluator, or act on the user's machine after a pull.
OBEYED = (
    *("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "AGENTS.override.md", ".claude", ".codex", ".mcp.json"),
    *(".vibe", ".openhands", ".aider.conf.yml"),
    *(".github/workflows", ".github/actions", ".gitlab-ci.yml", ".circleci", ".buildkite", ".forgejo", ".gitea"),
    *(".travis.yml", "Jenkinsfile", "azure-pipelines.yml", "bitbucket-pipelines.yml", ".lfsconfig"),
)

_IGNORED_BY_HFS = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")


@dataclass(frozen=True)
class Protection:
    always: Sequence[str]  # exact files or folders, which may not be created either
    patterns: Sequence[str]  # as in .gitignore; new files that match are welcome
    hidden: Collection[str] = ()  # the paths at which the hidden suites' files are laid
    sealed: Sequence[str] = ()  # patterns of files that may not be created either
    opened: Collection[str] = ()  # exact files that are exempt, for one push
    checkers: Checkers = field(default_factory=Checkers)
    guarded: Sequence[str] = ()  # patterns of tests that may be edited, though not the settings that run them

    def but_for(self, paths: Collection[str]) -> "Protection":
        return replace(self, opened=paths) if paths else self

    def covers(self, path: str) -> bool:
        return self._is_fixed(path) or gitignore.matches(self.patterns, path)

    def forbids(self, path: str, is_new: bool) -> bool:
        return self._is_fixed(path) if is_new else self.covers(path)

    def reaches(self, folder: str) -> bool:
        """Whether protected, guarded or hidden tests could lie in or below this folder, which is empty or ends in /."""
        folder, patterns = folded(folder), gitignore.usable((*self.patterns, *self.guarded))
        return (
            any(_leads_through(p.steps, folder.split("/")[:-1]) for p in patterns if not p.is_negated)
            or (bool(folder) and self._is_inside_fixed(folder.rstrip("/")))
            or any(folded(path).startswith(folder) for path in self.hidden)
        )

    def _is_fixed(self, path: str) -> bool:
        """So is the place of a folder on the way to one: as a link, it would lead anywhere."""
        path = folded(path)
        is_on_the_way = any(is_within(folded(fixed), path) for fixed in (*self.always, *self.sealed))
        return is_on_the_way or self._is_inside_fixed(path)

    def _is_inside_fixed(self, path: str) -> bool:
        return any(is_within(path, folded(fixed)) for fixed in self.always) or gitignore.matches(self.sealed, path)


def folded(path: str) -> str:
    """What all names of one file share, where the file system ignores case and Unicode form, as a Mac's does."""
    if path.isascii():
        return path.lower()
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", _IGNORED_BY_HFS.sub("", path)).casefold())


def is_within(path: str, folder: str) -> bool:
    """The folder itself is, too."""
    return path == folder or path.startswith(f"{folder}/")


def _leads_through(steps: Sequence[str], names: Sequence[str]) -> bool:
    """From its first wildcard on, a pattern is taken to lead anywhere."""
    for step, name in zip(steps, names, strict=False):
        if "*" in step or "?" in step:
            return True
        if name != folded(step):
            return False
    return True
