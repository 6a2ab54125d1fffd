"""A stand-in forge on loopback: its data, what people do to it, and its faults. A subclass gives it an API.

People act through the same methods as on `GiteaRepository`, so that one suite runs against all three.
"""

import hashlib
import itertools
import json
import re
import threading
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, unquote, urlencode

from tests.support.gitea import Person

TOKEN = "stand-in-token-0123456789"


@dataclass
class Answer:
    status: int = 200
    body: object = b""  # bytes go as they are, and anything else as JSON
    headers: dict = field(default_factory=dict)
    cut: str = ""  # where the connection ends: "before" the reply, "within" it, or "never", with no reply


class LoopbackServer:
    """Answers 404 to everything, and keeps the requests."""

    def __init__(self):
        self.requests = []
        self._faults = []
        self._closing = threading.Event()
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def handle_any(self):
                outer._serve(self)

            do_GET = do_POST = do_PUT = do_PATCH = handle_any

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def fail(self, answer, on="", after_acting=False):
        """Gives this answer once, to the next request whose `METHOD path` matches."""
        self._faults.append((on, answer, after_acting))

    def answer(self, request):
        return Answer(404, {"message": "Not Found"})

    def _serve(self, handler):
        path, _, query = handler.path.partition("?")
        body = json.loads(handler.rfile.read(int(handler.headers.get("Content-Length", 0))) or "null")
        request = SimpleNamespace(
            method=handler.command, path=path, query=dict(parse_qsl(query)), body=body, headers=handler.headers
        )
        self.requests.append(request)
        if fault := next((each for each in self._faults if re.search(each[0], f"{request.method} {path}")), None):
            self._faults.remove(fault)
            _, answer, after_acting = fault
            if after_acting:
                self.answer(request)
        else:
            answer = self.answer(request)
        if answer.cut == "never":
            self._closing.wait()
        if answer.cut in ("before", "never"):
            return
        content = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        handler.send_response(answer.status)
        for name, value in {"Content-Length": len(content), **answer.headers}.items():
            handler.send_header(name, str(value))
        handler.end_headers()
        handler.wfile.write(content[: len(content) // 2] if answer.cut else content)


class FakeForge(LoopbackServer):
    name = ""  # of the one repository
    routes = ()  # a pattern for `METHOD path`, and the name of the method that answers it

    def __init__(self, page_size=100):
        super().__init__()
        self.page_size = page_size
        self.clock = 1_700_000_000  # each action takes a second
        self.accounts, self.items, self.heads, self.statuses = {}, {}, {}, []
        self._ids = itertools.count(1000)
        self.owner = self.collaborator("admin")

    def answer(self, request):
        if request.headers["Authorization"] not in (f"token {TOKEN}", f"Bearer {TOKEN}"):
            return Answer(401, {"message": "Bad credentials"})
        for pattern, name in self.routes:
            if found := re.fullmatch(pattern, f"{request.method} {request.path}"):
                parts = [int(part) if re.fullmatch(r"\d{1,9}", part) else unquote(part) for part in found.groups()]
                try:
                    result = getattr(self, name)(request, *parts)
                except KeyError:
                    break
                return result if isinstance(result, Answer) else Answer(200, result)
        return super().answer(request)

    def paged(self, request, items, key=None):
        size, page = min(int(request.query.get("per_page", 20)), self.page_size), int(request.query.get("page", 1))
        link = f'<{self.url}{request.path}?{urlencode(request.query | {"page": page + 1})}>; rel="next"'
        shown = items[(page - 1) * size : page * size]
        return Answer(200, {key: shown} if key else shown, {"Link": link} if page * size < len(items) else {})

    def _record(self, **fields):
        self.clock += 1
        at = datetime.fromtimestamp(self.clock, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        return SimpleNamespace(id=next(self._ids), at=at, **fields)

    def _happen(self, number, kind, by, **fields):
        event = self._record(kind=kind, by=by.name, **fields)
        self.items[number].events.append(event)
        self.items[number].at = event.at
        return event

    def events(self, number, *kinds):
        return [event for event in self.items[number].events if event.kind in kinds]

    def select(self, is_pull):
        return [item for item in self.items.values() if bool(item.branch) == is_pull]

    def add_item(self, by, title, body, branch=None, base=None, is_fork=False):
        number = len(self.items) + 1
        fields = {"title": title, "body": body, "branch": branch, "base": base, "is_fork": is_fork}
        self.items[number] = self._record(number=number, by=by.name, state="open", labels=[], events=[], **fields)
        return self.items[number]

    def is_open(self, branch):
        return any((pull.branch, pull.state, pull.is_fork) == (branch, "open", False) for pull in self.select(True))

    def collaborator(self, access):
        account = self._record(access=access)
        self.accounts[name := f"user-{account.id}"] = account
        return Person(name, "")

    def grant(self, person, access):
        self.accounts[person.name].access = access

    def delete_user(self, person):
        del self.accounts[person.name]

    def issue(self, by, title, body="", label=None):
        number = self.add_item(by, title, body).number
        if label:
            self.label(number, label, by)
        return number

    def label(self, number, name, by):
        self.items[number].labels.append(name)
        self._happen(number, "labeled", by, label=name)

    def unlabel(self, number, name, by):
        self.items[number].labels.remove(name)
        self._happen(number, "unlabeled", by, label=name)

    def edit(self, number, by, **fields):
        vars(self.items[number]).update(fields)
        self._happen(number, "renamed" if "title" in fields else "edited", by)

    def close(self, number):
        self.items[number].state = "closed"

    def merge(self, number, style="merge", delete_branch=False):
        self.items[number].state = "merged"

    def comment(self, number, by, body):
        return self._happen(number, "comment", by, body=body)

    def commit(self, branch, path, text, is_new_branch=True):
        self.heads[branch] = hashlib.sha1(str(next(self._ids)).encode()).hexdigest()
        return self.heads[branch]

    def pull_from_fork(self, by, branch):
        return self.add_item(by, "From a fork", "", branch, "main", is_fork=True).number

    def review(self, number, by, body="", event="COMMENT", inline=()):
        review = self._happen(number, "review", by, body=body, state=event)
        threads = {}
        for path, line, text in inline:
            made = self._happen(number, "inline", by, body=text, path=path, line=line, review=review, is_resolved=False)
            made.first = threads.setdefault((path, line), made)
        return review.id

    def dismiss(self, number, review):
        next(each for each in self.events(number, "review") if each.id == review).state = "DISMISSED"

    def resolve(self, number, review):
        next(each for each in self.events(number, "inline") if each.review.id == review).is_resolved = True

    def status(self, commit, name, state, description="", url="", **more):
        fields = {"commit": commit, "name": name, "state": state, "description": description, "url": url}
        self.statuses.append(self._record(**fields, more=more))

    def pull_requests(self):
        return self.select(True)
