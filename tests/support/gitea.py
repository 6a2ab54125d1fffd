"""A real Gitea on loopback, and the things that people do on it.

with GiteaServer(folder) as gitea:
    owner, visitor = gitea.user("owner"), gitea.user("visitor")
    repo = gitea.repository(owner, "project", source=checkout)
    repo.label(repo.issue(visitor, "It crashes"), "swarm", by=owner)
"""

import base64
import os
import secrets
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass

import requests

PROGRAM = "gitea"
PASSWORD = "only-for-tests"
SCOPES = ("write:repository", "read:issue")  # all that swarm's own token needs

CONFIG = """\
RUN_MODE = prod
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = {url}/
DISABLE_SSH = true
OFFLINE_MODE = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1$16
[api]
MAX_RESPONSE_ITEMS = {page_size}
[oauth2]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[repository.signing]
SIGNING_KEY = none
[log]
LEVEL = Warn
"""


@dataclass(frozen=True)
class Person:
    name: str
    token: str


def eventually(probe, seconds=60):
    """Gitea does part of its work in queues, after it has answered."""
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < deadline, "Gitea did not get there in time"
        time.sleep(0.05)
    return found


class GiteaServer:
    def __init__(self, folder, page_size=50):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        self.folder, self.url = folder, f"http://127.0.0.1:{port}"
        self.process = None
        self._env = {"PATH": os.environ["PATH"], "HOME": str(folder), "USER": "gitea", "GIT_CONFIG_NOSYSTEM": "1"}
        self._command = [shutil.which(PROGRAM), "--work-path", str(folder), "--config", str(folder / "app.ini")]
        self._http = requests.Session()
        self._http.trust_env = False  # no proxy
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "app.ini").write_text(CONFIG.format(folder=folder, port=port, url=self.url, page_size=page_size))

    def __enter__(self):
        try:
            self.start()
            account = ["--username", "root", "--password", PASSWORD, "--email", "root@example.com", "--admin"]
            command = [*self._command, "admin", "user", "create", *account]
            subprocess.run(command, env=self._env, check=True, capture_output=True)
            self.admin = self._with_token("root", ["all"])
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        self._http.close()

    def start(self):
        """After `stop`, it comes back at the same address with the same data."""
        with (self.folder / "web.log").open("a") as log:
            self.process = subprocess.Popen([*self._command, "web"], env=self._env, stdout=log, stderr=log)
        eventually(self._is_up)

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def _is_up(self):
        assert self.process.poll() is None, (self.folder / "web.log").read_text()
        with suppress(requests.ConnectionError):
            return self._http.get(f"{self.url}/api/v1/version", timeout=60).ok

    def request(self, person, method, path, **body):
        headers = {"Authorization": f"token {person.token}"}
        return self._http.request(method, f"{self.url}/api/v1{path}", json=body or None, headers=headers, timeout=60)

    def call(self, person, method, path, **body):
        reply = self.request(person, method, path, **body)
        assert reply.ok, f"{method} {path}: {reply.status_code} {reply.text}"
        return reply.json() if reply.content else None

    def submit(self, person, path, **form):
        """Sends a form of the web pages, for what the API cannot do."""
        with requests.Session() as browser:
            browser.trust_env = False
            browser.post(f"{self.url}/user/login", {"user_name": person.name, "password": PASSWORD}, timeout=60)
            form["_csrf"] = browser.cookies.get("_csrf")
            browser.post(f"{self.url}{path}", form, timeout=60).raise_for_status()

    def user(self, name=None, scopes=("all",)):
        name = name or f"user-{secrets.token_hex(4)}"
        account = {"username": name, "email": f"{name}@example.com", "password": PASSWORD}
        self.call(self.admin, "POST", "/admin/users", **account, must_change_password=False)
        return self._with_token(name, scopes)

    def _with_token(self, name, scopes):
        wanted = {"name": "tests", "scopes": list(scopes)}
        reply = self._http.post(f"{self.url}/api/v1/users/{name}/tokens", json=wanted, auth=(name, PASSWORD))
        reply.raise_for_status()
        return Person(name, reply.json()["sha1"])

    def delete_user(self, person):
        self.call(self.admin, "DELETE", f"/admin/users/{person.name}")

    def repository(self, owner, name=None, source=None, private=False, organization=None):
        """With the branches of the git folder `source`, or else with a README.md on `main`."""
        settings = {"private": private, "default_branch": "main", "auto_init": not source}
        path = f"/orgs/{organization}/repos" if organization else "/user/repos"
        made = self.call(owner, "POST", path, name=name or f"repo-{secrets.token_hex(4)}", **settings)
        repo = GiteaRepository(self, owner, made["full_name"])
        if source:
            repo.git(owner, source, "push", repo.clone_url, "refs/heads/*:refs/heads/*")
            eventually(lambda: not repo.call(owner, "GET", "")["empty"])
        return repo


class GiteaRepository:
    def __init__(self, server, owner, name):
        self.server, self.owner, self.name = server, owner, name  # the name is `owner/name`
        self.clone_url = f"{server.url}/{name}.git"
        self._labels = {}

    def call(self, person, method, path, **body):
        return self.server.call(person, method, f"/repos/{self.name}{path}", **body)

    def git(self, person, folder, *words):
        """Runs git in the folder, logged in as the person."""
        login = base64.b64encode(f"{person.name}:{person.token}".encode()).decode()
        command = ["git", "-C", str(folder), "-c", f"http.extraHeader=Authorization: Basic {login}", *words]
        done = subprocess.run(command, env=self.server._env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def collaborator(self, access, name=None, scopes=("all",)):
        """A new user, with `read`, `write` or `admin` access."""
        person = self.server.user(name, scopes)
        self.grant(person, access)
        return person

    def grant(self, person, access):
        self.call(self.owner, "PUT", f"/collaborators/{person.name}", permission=access)

    def issue(self, by, title, body="", label=None):
        """Gitea drops the label if `by` cannot write."""
        labels = [self._label_id(label)] if label else []
        return self.call(by, "POST", "/issues", title=title, body=body, labels=labels)["number"]

    def _label_id(self, name):
        if name not in self._labels:
            self._labels[name] = self.call(self.owner, "POST", "/labels", name=name, color="#00aabb")["id"]
        return self._labels[name]

    def label(self, number, name, by):
        self.call(by, "POST", f"/issues/{number}/labels", labels=[self._label_id(name)])

    def unlabel(self, number, name, by):
        self.call(by, "DELETE", f"/issues/{number}/labels/{self._label_id(name)}")

    def edit(self, number, by, **fields):
        self.call(by, "PATCH", f"/issues/{number}", **fields)

    def close(self, number):
        self.edit(number, self.owner, state="closed")

    def state(self, number):
        return self.call(self.owner, "GET", f"/issues/{number}")["state"]

    def comment(self, number, by, body):
        self.call(by, "POST", f"/issues/{number}/comments", body=body)

    def commit(self, branch, path, text, is_new_branch=True):
        """Adds a file, on a new branch from `main` unless told otherwise. Returns the commit."""
        where = {"branch": "main", "new_branch": branch} if is_new_branch else {"branch": branch}
        content = base64.b64encode(text.encode()).decode()
        return self.call(self.owner, "POST", f"/contents/{path}", content=content, **where)["commit"]["sha"]

    def pull_from_fork(self, by, branch):
        """The fork has the branches that this repository has now."""
        self.call(by, "POST", "/forks", name=f"fork-{secrets.token_hex(4)}")
        return self.call(by, "POST", "/pulls", head=f"{by.name}:{branch}", base="main", title="From a fork")["number"]

    def review(self, number, by, body="", event="COMMENT", inline=()):
        """`event` is COMMENT, REQUEST_CHANGES, APPROVED or PENDING, and `inline` holds (path, line, text)."""
        comments = [{"path": path, "new_position": line, "body": text} for path, line, text in inline]
        return self.call(by, "POST", f"/pulls/{number}/reviews", body=body, event=event, comments=comments)["id"]

    def dismiss(self, number, review):
        self.call(self.owner, "POST", f"/pulls/{number}/reviews/{review}/dismissals", message="Outdated")

    def resolve(self, number, review):
        """Resolves the conversation of the review's first inline comment."""
        first = min(each["id"] for each in self.call(self.owner, "GET", f"/pulls/{number}/reviews/{review}/comments"))
        form = {"origin": "timeline", "action": "Resolve", "comment_id": first}
        self.server.submit(self.owner, f"/{self.name}/issues/resolve_conversation", **form)

    def status(self, commit, name, state, description="", url=""):
        """`state` is pending, success, failure or error."""
        fields = {"context": name, "state": state, "description": description, "target_url": url}
        self.call(self.owner, "POST", f"/statuses/{commit}", **fields)

    def pull_requests(self, state="all"):
        """As Gitea's API gives them, oldest first."""
        found, page = [], 1
        while more := self.call(self.owner, "GET", f"/pulls?state={state}&page={page}"):
            found, page = found + more, page + 1
        return sorted(found, key=lambda pull: pull["number"])

    def merge(self, number, style="merge", delete_branch=False):
        """`style` is merge, squash or rebase."""

        def is_merged():
            path = f"/repos/{self.name}/pulls/{number}/merge"
            reply = self.server.request(self.owner, "POST", path, Do=style, delete_branch_after_merge=delete_branch)
            assert reply.ok or "try again later" in reply.text, reply.text  # it is still looking for conflicts
            return reply.ok

        eventually(is_merged)
