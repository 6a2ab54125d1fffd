"""A stand-in for GitHub Enterprise's API, written from its documentation."""

from tests.support.fake_forge import Answer, FakeForge

REPO = "/api/v3/repos/acme/project"
REVIEW_STATES = {"COMMENT": "COMMENTED", "REQUEST_CHANGES": "CHANGES_REQUESTED"}


class FakeGitHub(FakeForge):
    kind, name = "github", "acme/project"
    routes = (
        (f"GET {REPO}", "get_repository"),
        (f"GET {REPO}/issues", "get_issues"),
        (rf"GET {REPO}/issues/(\d+)/events", "get_events"),
        (rf"GET {REPO}/issues/(\d+)/comments", "get_comments"),
        (f"GET {REPO}/collaborators/([^/]+)/permission", "get_permission"),
        (f"GET {REPO}/pulls", "get_pulls"),
        (f"POST {REPO}/pulls", "post_pull"),
        (rf"PATCH {REPO}/pulls/(\d+)", "patch_pull"),
        (rf"GET {REPO}/pulls/(\d+)/reviews", "get_reviews"),
        (rf"GET {REPO}/pulls/(\d+)/comments", "get_inline"),
        (rf"GET {REPO}/commits/(\w+)/status", "get_status"),
        (rf"GET {REPO}/commits/(\w+)/check-runs", "get_check_runs"),
        ("POST /api/graphql", "post_graphql"),
    )

    def __init__(self, **options):
        super().__init__(**options)
        self.check_runs = {}  # by commit, as the API gives them

    def _user(self, name):
        return {"login": name} if name in self.accounts else None

    def _post(self, post):
        url = f"{self.url}/{self.name}/{post.id}"
        return {"id": post.id, "user": self._user(post.by), "body": post.body or None, "html_url": url}

    def _item(self, item):
        state = "open" if item.state == "open" else "closed"
        return self._post(item) | {"number": item.number, "title": item.title, "state": state, "updated_at": item.at}

    def _pull(self, pull):
        return self._item(pull) | {
            "merged_at": pull.at if pull.state == "merged" else None,
            "head": {"ref": pull.branch, "sha": self.heads[pull.branch], "repo": {"id": 2 if pull.is_fork else 1}},
            "base": {"ref": pull.base, "sha": "0" * 40, "repo": {"id": 1}},
        }

    def _listed(self, request, items):
        shown = [item for item in items if request.query.get("state", "open") in ("all", item.state)]
        return shown if request.query.get("direction") == "asc" else shown[::-1]

    def get_repository(self, request):
        return {"id": 1, "full_name": self.name}

    def get_issues(self, request):
        wanted = set(filter(None, request.query.get("labels", "").lower().split(",")))
        issues = [
            self._item(item)
            | {"labels": [{"name": name} for name in item.labels], "comments": len(self.events(item.number, "comment"))}
            | ({"pull_request": {"url": ""}} if item.branch else {})
            for item in self._listed(request, self.items.values())
            if wanted <= {name.lower() for name in item.labels}
        ]
        return self.paged(request, issues)

    def get_events(self, request, number):
        events = [
            {"id": each.id, "event": each.kind, "actor": self._user(each.by), "created_at": each.at}
            | ({} if each.kind == "renamed" else {"label": {"name": each.label}})
            for each in self.events(number, "labeled", "unlabeled", "renamed")
        ]
        return self.paged(request, events)

    def get_comments(self, request, number):
        return self.paged(request, [self._post(each) for each in self.events(number, "comment")])

    def get_permission(self, request, name):
        return {"permission": self.accounts[name].access or "none"}

    def get_pulls(self, request):
        """`head` names an owner, and an organization can own a fork of its own repository."""
        pulls = [pull for pull in self.select(True) if request.query.get("head") in (None, f"acme:{pull.branch}")]
        return self.paged(request, [self._pull(pull) for pull in self._listed(request, pulls)])

    def post_pull(self, request):
        given = request.body
        if given["head"] not in self.heads or self.is_open(given["head"]):
            problem = {"resource": "PullRequest", "field": "head", "code": "invalid"}
            return Answer(422, {"message": "Validation Failed", "errors": [problem]})
        pull = self.add_item(self.owner, given["title"], given["body"], given["head"], given["base"])
        return Answer(201, self._pull(pull))

    def patch_pull(self, request, number):
        vars(self.items[number]).update(request.body)
        return self._pull(self.items[number])

    def get_reviews(self, request, number):
        reviews = self.events(number, "review")
        return self.paged(request, [self._post(r) | {"state": REVIEW_STATES.get(r.state, r.state)} for r in reviews])

    def get_inline(self, request, number):
        comments = [
            self._post(each)
            | {"path": each.path, "line": each.line, "pull_request_review_id": each.review.id}
            | ({} if each.first is each else {"in_reply_to_id": each.first.id})
            for each in self.events(number, "inline")
        ]
        return self.paged(request, comments)

    def get_status(self, request, commit):
        statuses = [
            {"context": s.name, "state": s.state, "description": s.description or None, "target_url": s.url or None}
            for s in {each.name: each for each in self.statuses if each.commit == commit}.values()
        ]
        return self.paged(request, statuses, "statuses")

    def get_check_runs(self, request, commit):
        runs = self.check_runs.get(commit, [])
        if request.query.get("filter", "latest") == "latest":
            runs = list({run["name"]: run for run in runs}.values())
        return self.paged(request, runs, "check_runs")

    def post_graphql(self, request):
        """It knows swarm's two queries, and does not parse them."""
        variables = request.body["variables"]
        if (number := variables["number"]) not in self.items:
            return {"data": {"repository": {"item": None}}, "errors": [{"type": "NOT_FOUND", "message": "No such"}]}
        if "lastEditedAt" in request.body["query"]:
            item = {"lastEditedAt": max((each.at for each in self.events(number, "edited")), default=None)}
        else:
            threads = [
                {"isResolved": each.is_resolved, "comments": {"nodes": [{"fullDatabaseId": str(each.id)}]}}
                for each in self.events(number, "inline")
                if each.first is each
            ]
            end = (start := int(variables["after"] or 0)) + self.page_size
            page = {"hasNextPage": end < len(threads), "endCursor": str(end) if threads else None}
            item = {"reviewThreads": {"pageInfo": page, "nodes": threads[start:end]}}
        return {"data": {"repository": {"item": item}}}
