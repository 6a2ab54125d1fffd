"""GitLab, through python-gitlab. A merge request is a pull request, and its `iid` is its number."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal
from urllib.parse import quote

import requests
from gitlab import Gitlab

from orchestrator.config.forge import ForgeSettings
from orchestrator.forge import rest
from orchestrator.forge.base import BaseForge, IssueHistory, ListedIssue, failed_check, label_filter
from orchestrator.forge.protocol import Comment, Feedback, Issue, PullRequest
from orchestrator.forge.rest import ApiRecord, ApiReply, Json, Query, RestClient, reply_of

_PAGE: Query = {"per_page": 100}
_OLDEST_FIRST: Query = {**_PAGE, "order_by": "created_at", "sort": "asc"}
_DEVELOPER = 30  # the lowest access level that can push
_EDIT_NOTES = ("changed the description", "changed title")


class _User(ApiRecord):
    id: int = 0
    username: str = ""


class _Member(ApiRecord):
    access_level: int
    state: str
    membership_state: str = "active"


class _Issuable(ApiRecord):
    iid: int
    title: str
    description: str = ""
    web_url: str


class _Issue(_Issuable):
    author: _User = _User()
    labels: list[str]
    updated_at: datetime
    user_notes_count: int = 0


class _Label(ApiRecord):
    name: str = ""


class _LabelEvent(ApiRecord):
    id: int
    action: str
    created_at: datetime
    user: _User = _User()
    label: _Label = _Label()


class _Position(ApiRecord):
    new_path: str = ""
    new_line: int = 0
    old_line: int = 0


class _Note(ApiRecord):
    id: int
    author: _User = _User()
    body: str = ""
    created_at: datetime
    system: bool
    internal: bool = False
    resolved: bool = False
    position: _Position = _Position()

    @property
    def is_comment(self) -> bool:
        """An internal note is not one: what agents read can end up in a public branch."""
        return not (self.system or self.internal)


class _Pipeline(ApiRecord):
    sha: str = ""
    ref: str = ""


class _MergeRequest(_Issuable):
    state: Literal["opened", "locked", "merged", "closed"]  # it is locked while it is being merged
    sha: str = ""
    source_branch: str
    target_branch: str
    source_project_id: int | None = None
    target_project_id: int
    head_pipeline: _Pipeline = _Pipeline()

    def converted(self) -> PullRequest:
        state: Literal["open", "merged", "closed"] = (
            "merged" if self.state == "merged" else "closed" if self.state == "closed" else "open"
        )
        return PullRequest(self.iid, self.web_url, state, self.sha, self.target_branch, self.title, self.description)


class _Commit(ApiRecord):
    parent_ids: list[str]


class _Status(ApiRecord):
    id: int
    name: str
    status: str
    allow_failure: bool = False
    description: str = ""
    target_url: str = ""


class _Unsuccessful(Exception):
    def __init__(self, reply: ApiReply) -> None:
        self.reply = reply


def _stop_unless_successful(response: requests.Response, **_: object) -> None:
    """python-gitlab would follow a redirect, sleep through a rate limit, and drop an error's headers."""
    if response.status_code >= 300:
        raise _Unsuccessful(reply_of(response))


class GitLabForge(BaseForge):
    def __init__(self, settings: ForgeSettings, token: str) -> None:
        super().__init__(settings, "oauth2", token)
        self._project = f"/projects/{quote(settings.repo, safe='')}"
        self._client = Gitlab(settings.url, oauth_token=token, timeout=rest.TIMEOUT)  # `Bearer` suits every token
        self._client.session.hooks["response"].append(_stop_unless_successful)
        self._api = RestClient(settings, token, self._send, self._project)

    def _send(self, method: str, path: str, query: Query, body: Json | None) -> ApiReply:
        try:
            return reply_of(self._client.http_request(method, path, dict(query), body))
        except _Unsuccessful as stopped:
            return stopped.reply

    def _list_issues(self, label: str) -> Iterator[ListedIssue]:
        query = {**_OLDEST_FIRST, "state": "opened", **label_filter(label)}
        for each in self._api.each(_Issue, f"{self._project}/issues", query):
            if label in each.labels:
                issue = Issue(each.iid, each.title, each.description, each.author.username, "", each.web_url)
                yield ListedIssue(issue, each.updated_at, each.user_notes_count)

    def _history(self, listed: ListedIssue, label: str) -> IssueHistory:
        path = f"{self._project}/issues/{listed.issue.number}"
        events = sorted(self._api.each(_LabelEvent, f"{path}/resource_label_events", _PAGE), key=lambda each: each.id)
        notes = list(self._api.each(_Note, f"{path}/notes", _OLDEST_FIRST))
        labellings = [each for each in events if each.action == "add" and each.label.name == label]
        return IssueHistory(
            [Comment(note.author.username, note.body) for note in notes if note.is_comment],
            [(each.created_at, each.user.username) for each in labellings],
            [note.created_at for note in notes if note.system and any(words in note.body for words in _EDIT_NOTES)],
        )

    def _can_write(self, user: str) -> bool:
        for account in self._api.get(list[_User], "/users", {"username": user}):
            if account.username.lower() == user.lower():
                member = self._api.get(_Member, f"{self._project}/members/all/{account.id}")  # `all` counts groups
                return member.access_level >= _DEVELOPER and member.state == member.membership_state == "active"
        return False

    def _pull_requests(self, branch: str) -> Iterator[PullRequest]:
        query = {**_PAGE, "state": "all", "source_branch": branch, "order_by": "created_at", "sort": "desc"}
        for each in self._api.each(_MergeRequest, f"{self._project}/merge_requests", query):
            if each.source_branch == branch and each.source_project_id == each.target_project_id:
                yield each.converted()

    def _create(self, branch: str, base: str, title: str, body: str) -> PullRequest:
        fields = {"source_branch": branch, "target_branch": base, "title": title, "description": body}
        return self._api.write(_MergeRequest, "POST", f"{self._project}/merge_requests", fields).converted()

    def update_pull_request(self, number: int, base: str, title: str, body: str) -> None:
        fields = {"target_branch": base, "title": title, "description": body}
        self._api.write(_MergeRequest, "PUT", f"{self._project}/merge_requests/{number}", fields)

    def close_pull_request(self, number: int) -> None:
        self._api.write(_MergeRequest, "PUT", f"{self._project}/merge_requests/{number}", {"state_event": "close"})

    def _comments(self, pull: PullRequest) -> Iterator[Feedback]:
        for note in self._api.each(_Note, f"{self._project}/merge_requests/{pull.number}/notes", _OLDEST_FIRST):
            if note.is_comment and not note.resolved:
                at = note.position
                place = at.new_path, at.new_line or at.old_line, f"{pull.url}#note_{note.id}"
                yield Feedback(f"comment:{note.id}", "comment", note.author.username, note.body, *place)

    def _failed_checks(self, pull: PullRequest) -> Iterator[Feedback]:
        """A commit's statuses include the jobs of its pipelines."""
        statuses = [
            status
            for commit in self._tested_commits(pull)
            for status in self._api.each(_Status, f"{self._commit(commit)}/statuses", _PAGE)
        ]
        for status in {each.name: each for each in sorted(statuses, key=lambda each: each.id)}.values():
            if status.status == "failed" and not status.allow_failure:
                yield failed_check(pull, status.name, [status.description], status.target_url)

    def _tested_commits(self, pull: PullRequest) -> Iterator[str]:
        """A merged results pipeline runs on a merge of the head, and not on the head itself."""
        if not pull.head:  # GitLab has not yet worked out a new merge request's diff
            return
        yield pull.head
        pipeline = self._api.get(_MergeRequest, f"{self._project}/merge_requests/{pull.number}").head_pipeline
        is_merged_result = pipeline.ref == f"refs/merge-requests/{pull.number}/merge"
        if is_merged_result and pull.head in self._api.get(_Commit, self._commit(pipeline.sha)).parent_ids:
            yield pipeline.sha

    def _commit(self, commit: str) -> str:
        return f"{self._project}/repository/commits/{quote(commit, safe='')}"
