"""Reads from the forge what people with write access have asked for. Everybody else's text is left out."""

import time
from collections.abc import Collection, Container, Iterable
from dataclasses import dataclass, replace

from orchestrator.forge import Feedback, Forge, Issue, PullRequest

ACCESS_SECONDS = 300  # for which an answer on someone's access is trusted


@dataclass(frozen=True)
class LabelledIssue:
    issue: Issue  # with only the comments of those who can write
    is_vouched_for: bool  # someone who can write has written or seen its text as it stands, and has labelled it


@dataclass(frozen=True)
class PullRequestNews:
    branch: str
    pull: PullRequest
    feedback: list[Feedback]


class Inbox:
    def __init__(self, forge: Forge) -> None:
        self._forge, self._access = forge, dict[str, tuple[bool, float]]()

    def issues(self, label: str, expected: Collection[int]) -> list[LabelledIssue]:
        """One that is `expected` and missing is looked for again, since pages shift when an issue closes."""
        found = {issue.number: issue for issue in self._forge.issues(label)}
        if not found.keys() >= set(expected):
            found |= {issue.number: issue for issue in self._forge.issues(label)}
        return [self._vetted(issue) for _, issue in sorted(found.items())]

    def news(self, branches: Iterable[str], seen: Container[str]) -> list[PullRequestNews]:
        pulls = ((branch, self._forge.pull_request(branch)) for branch in branches)
        return [PullRequestNews(branch, pull, self._feedback(pull, seen)) for branch, pull in pulls if pull]

    def _feedback(self, pull: PullRequest, seen: Container[str]) -> list[Feedback]:
        items = self._forge.feedback(pull) if pull.state == "open" else []
        new = (item for item in items if item.id not in seen and item.body.strip())
        return [item for item in new if item.kind == "check" or self._can_write(item.author)]

    def _vetted(self, issue: Issue) -> LabelledIssue:
        is_labelled = self._can_write(issue.labelled_by)
        comments = tuple(comment for comment in issue.comments if is_labelled and self._can_write(comment.author))
        is_vouched_for = is_labelled and (not issue.edited_after_label or self._can_write(issue.author))
        return LabelledIssue(replace(issue, comments=comments), is_vouched_for)

    def _can_write(self, user: str) -> bool:
        if user and (user not in self._access or time.monotonic() > self._access[user][1]):
            self._access[user] = self._forge.can_write(user), time.monotonic() + ACCESS_SECONDS
        return bool(user) and self._access[user][0]
