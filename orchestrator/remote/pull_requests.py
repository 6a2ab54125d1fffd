"""Brings the forge's pull requests into line with the published branches. Any step can be repeated after a failure."""

import hashlib
from collections.abc import Callable, Iterable, Sequence

from orchestrator.errors import SwarmError
from orchestrator.forge import Forge, PullRequest
from orchestrator.journal.events import Published, PullRequestSeen
from orchestrator.journal.state import State
from orchestrator.remote import pull_request_text as text
from orchestrator.remote.transport import fetch_branch, push_branch
from orchestrator.text import one_line
from orchestrator.upstream.repository import Repository


class PullRequests:
    def __init__(
        self, repository: Repository, state: State, forge: Forge, record: Callable[[PullRequestSeen], object]
    ) -> None:
        self._repository, self._state, self._forge, self._record = repository, state, forge, record
        self.seen = dict(state.remote.pull_requests)

    def send(self, branches: Sequence[Published]) -> list[str]:
        """Opens or updates one for each branch, and closes those of reverted tasks. Returns what could not be done."""
        problems, sent = [], {branch.branch for branch in branches}
        for branch in (branch for branch in branches if branch.wants_pull_request):
            try:
                self._send(branch)
            except _Diverged as error:
                problems.append(str(error))
        for name, branch in self._state.remote.branches.items():
            landed = filter(None, map(self._state.git.pushes.get, branch.pushes))
            is_out = name not in sent and any(work.is_reverted for work in landed)
            if is_out and self._is_open(name) and (pull := self._forge.pull_request(name)):
                if pull.state == "open":
                    self._forge.close_pull_request(pull.number)
                self._note(name, pull, "closed" if pull.state == "open" else pull.state, "")
        return problems

    def refresh(self) -> None:
        """Finds those that have been merged or closed."""
        for name, known in list(self.seen.items()):
            if self._is_open(name) and (pull := self._forge.pull_request(name)) and pull.state != "open":
                self._note(name, pull, pull.state, known.sent)

    def _send(self, branch: Published) -> None:
        name, forge = branch.branch, self._forge
        base = branch.after if self._is_open(branch.after) else branch.onto
        title, body = text.title(self._state, branch), text.body(self._state, branch)
        work, known = branch.work, self.seen.get(name)
        sent = f"{work} {_digest([branch.head, base, title, body])}"
        if known and known.sent == sent:
            return
        pull = forge.pull_request(name)
        is_settled = pull and (pull.head == branch.head or (known and known.sent.startswith(work)))
        if pull and pull.state != "open" and (is_settled or not self._repository.changes(branch.base, branch.head)):
            self._note(name, pull, pull.state, sent)  # someone has merged or closed this very work
            return
        self._push(branch)
        if not pull or pull.state != "open":
            pull = forge.open_pull_request(name, base, title, body)
        elif (pull.base, pull.title, pull.body) != (base, title, body):
            forge.update_pull_request(pull.number, base, title, body)
        self._note(name, pull, "open", sent)

    def _push(self, branch: Published) -> None:
        """What others have pushed to the branch is kept."""
        repository, head = self._repository, branch.head
        theirs = fetch_branch(repository, self._forge, branch.branch)
        if theirs and repository.contains(theirs, head):
            return
        if theirs and not repository.contains(head, theirs):
            is_ours = any(
                repository.contains(theirs, old.head) for old in self._state.remote.versions.get(branch.branch, ())
            )
            if not is_ours or (merge := repository.merge(theirs, head)).conflicts:
                raise _Diverged(
                    f"the forge's {one_line(branch.branch)} has other commits, which do not merge with ours"
                )
            head = repository.commit(merge.tree, [theirs, head], "Merge the team's further work")
        push_branch(repository, self._forge, head, branch.branch)

    def _is_open(self, branch: str) -> bool:
        return branch in self.seen and self.seen[branch].state == "open"

    def _note(self, branch: str, pull: PullRequest, state: str, sent: str) -> None:
        self.seen[branch] = seen = PullRequestSeen(branch, pull.number, pull.url, state, sent)
        self._record(seen)


class _Diverged(SwarmError):
    pass


def _digest(parts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:12]
