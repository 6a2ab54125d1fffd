"""A stand-in for GitLab's API, written from its documentation."""

from tests.support.fake_forge import Answer, FakeForge

PROJECT = "/api/v4/projects/acme%2Ftools%2Fproject"
LEVELS = {"read": 20, "write": 30, "admin": 40}
SYSTEM_NOTES = {"edited": "changed the description", "renamed": "changed title from **a** to **b**"}


class FakeGitLab(FakeForge):
    kind, name = "gitlab", "acme/tools/project"
    routes = (
        (f"GET {PROJECT}", "get_project"),
        (f"GET {PROJECT}/issues", "get_issues"),
        (rf"GET {PROJECT}/issues/(\d+)/resource_label_events", "get_label_events"),
        (rf"GET {PROJECT}/(?:issues|merge_requests)/(\d+)/notes", "get_notes"),
        ("GET /api/v4/users", "get_users"),
        (rf"GET {PROJECT}/members/all/(\d+)", "get_member"),
        (f"GET {PROJECT}/merge_requests", "get_merge_requests"),
        (f"POST {PROJECT}/merge_requests", "post_merge_request"),
        (rf"GET {PROJECT}/merge_requests/(\d+)", "get_merge_request"),
        (rf"PUT {PROJECT}/merge_requests/(\d+)", "put_merge_request"),
        (rf"GET {PROJECT}/repository/commits/(\w+)", "get_commit"),
        (rf"GET {PROJECT}/repository/commits/(\w+)/statuses", "get_statuses"),
    )

    def __init__(self, **options):
        super().__init__(**options)
        self.head_pipeline, self.parents = None, {}

    def _user(self, name):
        return {"id": self.accounts[name].id, "username": name} if name in self.accounts else None

    def _item(self, item):
        return {
            "id": item.id,
            "iid": item.number,
            "title": item.title,
            "description": item.body or None,
            "state": "opened" if item.state == "open" else item.state,
            "author": self._user(item.by),
            "labels": item.labels,
            "updated_at": item.at,
            "user_notes_count": len(self.events(item.number, "comment")),
            "web_url": f"{self.url}/{self.name}/-/{item.number}",
        }

    def _merge_request(self, pull):
        branches = {"source_branch": pull.branch, "target_branch": pull.base, "sha": self.heads.get(pull.branch)}
        return self._item(pull) | branches | {"source_project_id": 2 if pull.is_fork else 1, "target_project_id": 1}

    def _listed(self, request, items):
        shown = [item for item in items if request.query.get("state", "all") in ("all", item.get("state"))]
        return self.paged(request, shown if request.query.get("sort") == "asc" else shown[::-1])

    def _note(self, event):
        """A review's text is a plain note. A draft is not listed, and an approval is a system note."""
        note = {"id": event.id, "author": self._user(event.by), "created_at": event.at, "system": False}
        if event.kind in SYSTEM_NOTES:
            return note | {"system": True, "body": SYSTEM_NOTES[event.kind]}
        state = getattr(getattr(event, "review", event), "state", "")
        if state == "PENDING" or not event.body:
            return None
        if event.kind == "inline":
            position = {"new_path": event.path, "new_line": event.line, "old_line": None}
            return note | {"body": event.body, "position": position, "resolved": event.first.is_resolved}
        if state == "APPROVED":
            return note | {"system": True, "body": "approved this merge request"}
        return note | {"body": event.body, "internal": hasattr(event, "is_internal"), "resolved": state == "DISMISSED"}

    def get_project(self, request):
        return {"id": 1, "path_with_namespace": self.name}

    def get_issues(self, request):
        wanted = set(filter(None, request.query.get("labels", "").split(",")))
        issues = [i for i in self.select(False) if (not i.labels if wanted == {"None"} else wanted <= set(i.labels))]
        return self._listed(request, [self._item(issue) for issue in issues])

    def get_label_events(self, request, number):
        events = [
            {"id": each.id, "user": self._user(each.by), "created_at": each.at, "label": {"name": each.label}}
            | {"action": "add" if each.kind == "labeled" else "remove"}
            for each in self.events(number, "labeled", "unlabeled")
        ]
        return self.paged(request, events)

    def get_notes(self, request, number):
        events = self.events(number, "comment", "review", "inline", *SYSTEM_NOTES)
        return self._listed(request, list(filter(None, map(self._note, events))))

    def get_users(self, request):
        return [self._user(name) for name in self.accounts if name == request.query["username"].lower()]

    def get_member(self, request, id):
        account = {each.id: each for each in self.accounts.values()}[id]
        return {"id": id, "access_level": LEVELS[account.access], "state": getattr(account, "state", "active")}

    def get_merge_requests(self, request):
        pulls = [pull for pull in self.select(True) if request.query.get("source_branch") in (None, pull.branch)]
        return self._listed(request, [self._merge_request(pull) for pull in pulls])

    def post_merge_request(self, request):
        given, branch = request.body, request.body["source_branch"]
        if self.is_open(branch):
            return Answer(409, {"message": ["Another open merge request already exists for this source branch"]})
        if branch not in self.heads:
            return Answer(400, {"message": {"source_branch": ["does not exist"]}})
        pull = self.add_item(self.owner, given["title"], given["description"], branch, given["target_branch"])
        return Answer(201, self._merge_request(pull))

    def get_merge_request(self, request, number):
        return self._merge_request(self.items[number]) | {"head_pipeline": self.head_pipeline}

    def put_merge_request(self, request, number):
        given = request.body
        names = {"title": "title", "description": "body", "target_branch": "base"}
        vars(self.items[number]).update({name: given[key] for key, name in names.items() if key in given})
        if given.get("state_event") == "close":
            self.items[number].state = "closed"
        return self.get_merge_request(request, number)

    def get_commit(self, request, commit):
        return {"id": commit, "parent_ids": self.parents[commit]}

    def get_statuses(self, request, commit):
        """Each is from a pipeline of its own, so none hides an earlier one."""
        statuses = [
            {"id": s.id, "name": s.name, "status": "failed" if s.state in ("failure", "error") else s.state}
            | {"description": s.description or None, "target_url": s.url or None, "allow_failure": False, **s.more}
            for s in self.statuses
            if s.commit == commit
        ]
        return self.paged(request, statuses)
