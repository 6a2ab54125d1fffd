"""Which files agents may not change."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache

from orchestrator.config.load import CONFIG_FILE
from orchestrator.config.proposal import PROPOSAL_FILE
from orchestrator.tasks import NOTES_FOLDER

# Whatever the user approves. A commit in the state folders would plant the harness's cached answers, or overwrite the
# journal on a pull.
NEVER_OPENED = (CONFIG_FILE, PROPOSAL_FILE, NOTES_FOLDER, ".harness", ".swarm", "agent_logs")

# An agent CLI or a CI service obeys these. They could instruct an evaluator, or run on the user's machine after a pull.
OBEYED = (
    *("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "AGENTS.override.md", ".claude", ".codex", ".mcp.json"),
    *(".github/workflows", ".github/actions", ".gitlab-ci.yml", ".circleci", ".buildkite", ".forgejo", ".gitea"),
    *(".travis.yml", "Jenkinsfile", "azure-pipelines.yml", "bitbucket-pipelines.yml"),
)

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


@dataclass(frozen=True)
class Protection:
    always: Sequence[str]  # exact files or folders, which may not be created either
    patterns: Sequence[str]  # globs; new files that match are welcome
    hidden: Collection[str] = ()  # the paths at which the hidden suites' files are laid
    sealed: Sequence[str] = ()  # globs, in any case of letters, that may not be created either
    opened: Collection[str] = ()  # exact files that are exempt, for one push

    def but_for(self, paths: Collection[str]) -> "Protection":
        return replace(self, opened=paths) if paths else self

    def covers(self, path: str) -> bool:
        return self._is_fixed(path) or any(_compiled(pattern).fullmatch(path) for pattern in self.patterns)

    def forbids(self, path: str, is_new: bool) -> bool:
        return self._is_fixed(path) if is_new else self.covers(path)

    def reaches(self, folder: str) -> bool:
        """Whether protected or hidden tests could lie in this folder or below it. It ends in a slash, or is empty."""
        starts = (_fixed_start(pattern) for pattern in self.patterns)
        return (
            any(start.startswith(folder) or (is_open and folder.startswith(start)) for start, is_open in starts)
            or (bool(folder) and self.covers(folder.rstrip("/")))
            or any(path.startswith(folder) for path in self.hidden)
        )

    def _is_fixed(self, path: str) -> bool:
        if path == ".github" and ".github/workflows" in self.sealed:  # as a link, it would lead anywhere
            return True
        is_sealed = any(_compiled(pattern.casefold()).fullmatch(path.casefold()) for pattern in self.sealed)
        return is_sealed or any(path == fixed or path.startswith(f"{fixed}/") for fixed in self.always)


def _fixed_start(pattern: str) -> tuple[str, bool]:
    """The folders that every match begins with, and whether further folders can follow them."""
    glob = pattern.rstrip("/")
    if "/" not in glob:
        return "", True
    start, *rest = re.split(r"[^/]*[*?]", glob.removeprefix("./").lstrip("/") + "/", maxsplit=1)
    return start, bool(rest)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """As in .gitignore: a folder covers what is in it, and a name with no slash matches at any depth."""
    glob = pattern.rstrip("/")
    anywhere = "" if "/" in glob else _WILDCARDS["**/"]
    parts = re.split(r"(\*\*/|\*\*|\*|\?)", glob.removeprefix("./").lstrip("/"))
    return re.compile(anywhere + "".join(_WILDCARDS.get(part, re.escape(part)) for part in parts) + "(?:/.*)?", re.S)
