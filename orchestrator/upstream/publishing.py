"""Writes the branch anew as one commit for each landed push, with no lock traffic. The result only ever grows."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from orchestrator.tasks import LOCK_FOLDER, NOTES_FOLDER
from orchestrator.text import printable
from orchestrator.upstream.repository import Layout, Repository

PUBLISHED = "refs/swarm/published"
SESSION_TRAILER = "Swarm-Session"
TASK_TRAILER = "Swarm-Task"
SOURCE_TRAILER = "Swarm-Source"  # the commit of the team's branch that has the same code

_SOURCE = "refs/swarm/published-from"
_MAX_MESSAGES = 50


@dataclass(frozen=True)
class Landing:
    """What the journal knows of a pushed commit."""

    agent: str
    session: int
    subject: str
    tasks: tuple[str, ...]


class Publisher:
    def __init__(self, repository: Repository, base: str, landings: Mapping[str, Landing]) -> None:
        self._repository, self._landings = repository, landings
        self._old = repository.resolve(PUBLISHED)
        self._source = repository.resolve(_SOURCE) or base
        self._base, self._head = base, self._old or base
        self._layout = replace(repository.split(self._head), locks={})

    def extend(self, tip: str) -> str:
        """Returns the published commit that has the code of `tip`."""
        git = self._repository.git
        if self._repository.contains(self._source, tip):
            return self._head
        locks = f":(exclude,glob){LOCK_FOLDER}/*.txt"
        span = ("--first-parent", "--reverse", "--format=%H %ct %P%x00%B", "-z", f"{self._source}..{tip}")
        fields = git("--no-literal-pathspecs", "log", *span, "--", locks, f":(exclude){NOTES_FOLDER}").split("\0")
        for header, message in zip(fields[::2], fields[1::2], strict=False):
            commit, time, onto, *merged = header.split()
            if pushes := [pushed for pushed in merged if pushed in self._landings]:
                self._add_landing(commit, int(time), onto, pushes)
            else:
                self._add_other(commit, int(time), merged, message)
        self._add(self._repository.split(tip), "Update the notes", {SOURCE_TRAILER: [tip]})
        updates = f"update {PUBLISHED} {self._head} {self._old or '0' * 40}\nupdate {_SOURCE} {tip}\n"
        git("update-ref", "--stdin", input=updates.encode())
        return self._head

    def _add_landing(self, commit: str, time: int, onto: str, pushes: list[str]) -> None:
        """A batch is taken apart in the order in which the gate merged it. Its last tree is the one that was tested."""
        repository = self._repository
        for pushed in pushes:
            landing, message = self._landings[pushed], self._message(onto, pushed)
            trailers = {TASK_TRAILER: list(landing.tasks), SESSION_TRAILER: [str(landing.session)]}
            if pushed == pushes[-1]:
                onto, trailers = commit, trailers | {SOURCE_TRAILER: [commit]}
            else:
                onto = repository.commit(repository.merge(onto, pushed).tree, [onto, pushed], "Take a batch apart")
            self._add(self._code_of(onto), message or landing.subject, trailers, (landing.agent, time))

    def _add_other(self, commit: str, time: int, merged: list[str], message: str) -> None:
        """The user's commits keep their ids, unless they were made on top of the team's branch, with its locks."""
        repository, layout = self._repository, self._code_of(commit)
        if not merged or self._rests_on_the_branch(merged[0], commit):
            own = self._message(f"{commit}^", merged[0]) if merged else ""
            self._add(layout, own or message, {SOURCE_TRAILER: [commit]}, ("swarm", time))
            return
        theirs = replace(repository.split(merged[0]), locks={})
        if (self._head == self._base or repository.contains(merged[0], self._head)) and self._code_of(
            merged[0]
        ) == layout:
            self._head, self._layout = merged[0], theirs
        else:
            self._add(layout, message, {SOURCE_TRAILER: [commit]}, ("swarm", time), merged[0])

    def _rests_on_the_branch(self, theirs: str, merge: str) -> bool:
        shared = self._repository.git("merge-base", "--all", theirs, f"{merge}^", ok=(0, 1)).split()
        return any(not self._repository.contains(self._head, commit) for commit in shared)

    def _code_of(self, commit: str) -> Layout:
        """The notes stay as they were last published, so that no agent's commit seems to have changed them."""
        found = self._repository.split(commit)
        notes = {name: entry for name, entry in self._layout.code.items() if name == NOTES_FOLDER}
        return replace(found, code={n: entry for n, entry in found.code.items() if n != NOTES_FOLDER} | notes, locks={})

    def _add(
        self,
        layout: Layout,
        message: str,
        trailers: Mapping[str, list[str]],
        author: tuple[str, int] | None = None,
        merged: str | None = None,
    ) -> None:
        if (layout := replace(layout, locks={})) == self._layout:
            return
        lines = [f"{key}: {value}" for key, values in trailers.items() for value in values]
        name, time = author or (
            "swarm",
            int(self._repository.git("log", "-1", "--format=%ct", trailers[SOURCE_TRAILER][0])),
        )
        header = [f"tree {self._repository.join(layout)}", *(f"parent {p}" for p in (self._head, merged) if p)]
        header += [
            f"author {name} <{name}@swarm.invalid> {time} +0000",
            f"committer swarm <swarm@swarm.invalid> {time} +0000",
        ]
        text = "\n".join([*header, "", message.strip(), "", *lines, ""])
        self._head = self._repository.git(
            "hash-object", "-t", "commit", "-w", "--stdin", input=text.encode(errors="replace")
        )
        self._layout = layout

    def _message(self, onto: str, pushed: str) -> str:
        """Those of its commits that hold work, oldest first, without any line that could pass for swarm's trailers."""
        only_work = ("--", f":(exclude,glob){LOCK_FOLDER}/*.txt")
        options = (
            "--no-merges",
            "--full-history",
            "--reverse",
            "-z",
            "--format=%cn%n%B",
            f"-{_MAX_MESSAGES}",
            pushed,
            f"^{onto}",
        )
        log = self._repository.git.raw("--no-literal-pathspecs", "log", *options, *only_work).decode(errors="replace")
        written = (
            text for committer, _, text in (entry.partition("\n") for entry in log.split("\0")) if committer != "swarm"
        )
        messages = (re.sub(r"(?im)^swarm-[\w-]+\s*:.*\n?", "", printable(text)).strip() for text in written)
        return "\n\n".join(filter(None, messages))


def source_of(repository: Repository, commit: str, tip: str) -> str | None:
    """If the user's commit builds on a published one, the commit of the team's branch that has that one's code."""
    layout = f"--format=%(trailers:key={SOURCE_TRAILER},valueonly)"
    found = repository.git("log", "-1", f"--grep=^{SOURCE_TRAILER}: ", layout, commit, f"^{tip}").strip()
    return found if re.fullmatch("[0-9a-f]{40}", found) and not repository.outside(tip, [found]) else None


def published_as(repository: Repository, tip: str) -> str | None:
    return repository.resolve(PUBLISHED) if repository.resolve(_SOURCE) == tip else None
