"""Private hosts and the user's own way out. Every server and proxy here is the test's own, on loopback."""

import base64
import socket
import socketserver
import ssl
import threading
from contextlib import suppress

import pytest
import trustme
from yarl import URL

from orchestrator.config.secrets import Login
from orchestrator.door.outbound import proxy_for
from orchestrator.door.package_credentials import login_for
from orchestrator.journal.events import Reconfigured
from tests.door.test_host_proxy import ADDRESS, for_git, for_pip
from tests.support.standin import KEY, StandIn

PASSWORD = "a-password-that-only-the-door-has"
LOGIN = "Basic " + base64.b64encode(f"me:{PASSWORD}".encode()).decode()


@pytest.fixture
def private(team):
    """A host with a password, and a certificate that only the user's bundle vouches for."""
    authority, context, server = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), StandIn(ADDRESS)
    authority.issue_cert(ADDRESS).configure_cert(context)
    authority.cert_pem.write_to_path(team.stage / "bundle.pem")
    team.environment |= {"REQUESTS_CA_BUNDLE": str(team.stage / "bundle.pem"), "PASSWORD": PASSWORD}
    server.socket, server.url = (
        context.wrap_socket(server.socket, server_side=True),
        server.url.replace("http", "https"),
    )
    with server:
        yield server


class _Tunnel(socketserver.StreamRequestHandler):
    def handle(self):
        head = list(iter(self.rfile.readline, b"\r\n"))
        self.server.heads.append(b"".join(head).decode())
        with socket.create_connection((ADDRESS, int(head[0].split()[1].rpartition(b":")[2]))) as far:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            threading.Thread(target=_copy, args=(self.request, far), daemon=True).start()
            _copy(far, self.request)


def _copy(source, sink):
    with suppress(OSError):
        while chunk := source.recv(65536):
            sink.sendall(chunk)
        sink.shutdown(socket.SHUT_WR)


@pytest.fixture
def proxy(team):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Tunnel) as server:
        server.heads, server.daemon_threads = [], True
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        team.environment["HTTPS_PROXY"] = f"http://worker:proxy-password@127.0.0.1:{server.server_address[1]}"
        yield server
        server.shutdown()


def test_pip_and_git_get_the_credential_over_tls_and_the_sandbox_never_has_it(team, private):
    private.password = LOGIN
    clone, files = for_git(team, private), dict(private.files)
    download = for_pip(team, private).replace(f"--trusted-host {ADDRESS}", "")
    private.files |= files
    agent = (
        team.configure(sandbox={"credentials": [{"url": private.url, "username": "me", "secret_env": "PASSWORD"}]})
        .start()
        .puppet()
    )

    agent.run(f"{download} && {clone.replace('https://', 'ssh://git@').replace(' copy ', '/ copy ', 1)}")
    assert "only for reading" in agent.fail(f"cd copy && git push {private.url} HEAD:new") + agent.run("task news")
    assert {headers["Authorization"] for _, headers, _ in private.requests} == {LOGIN}
    private.password = "another"
    assert "refused the credential in $PASSWORD" in agent.run(f"curl -si {private.url}/tiny/")
    assert PASSWORD not in agent.run("env; grep -r . ~") + team.logs() + team.output


def test_model_calls_private_hosts_and_tunnels_all_take_the_users_proxy_and_bundle(team, private, proxy):
    team.environment["ANTHROPIC_API_KEY"] = KEY
    model = {"api": "anthropic", "base_url": private.url, "model": "claude-sonnet-4-5"}
    allow = {"allow": [private.url.removeprefix("https://")], "env": {"STAGE": str(team.stage)}}
    agent = team.configure(agent=model, sandbox=allow).start().puppet()
    call = """curl -sf $ANTHROPIC_BASE_URL/v1/messages -H "x-api-key: $ANTHROPIC_API_KEY" \\
        -d '{"model": "claude-sonnet-4-5", "max_tokens": 9, "messages": [], "stream": true}'"""

    assert "message_stop" in agent.run(call) and agent.run(f"curl -sf {private.url}/open") == "page /open"
    team.configure(
        agent=model, sandbox={"credentials": [{"url": f"{private.url}/own", "secret_env": "PASSWORD"}]}, commit=False
    )
    team.event(Reconfigured)
    agent.exit()
    assert team.puppet(2).run(f"curl -sf {private.url}/own/file") == "page /own/file"
    assert private.requests[-1][1]["Authorization"] == f"Bearer {PASSWORD}"
    assert len(proxy.heads) == 3 and all(
        base64.b64encode(b"worker:proxy-password").decode() in head for head in proxy.heads
    )
    assert "proxy-password" not in str(agent.environment)


@pytest.mark.parametrize(
    ("method", "url", "is_added"),
    [
        ("GET", "https://git.test/org/repo", True),
        ("POST", "https://GIT.test:443/org/repo.git/git-upload-pack", True),
        ("POST", "https://git.test/org/repo/git-receive-pack", False),
        ("GET", "https://git.test/org/repo/info/refs?service=git-receive%2Dpack", False),
        ("POST", "https://git.test/org/repo/files/x%2Fgit-upload-pack", False),
        ("DELETE", "https://git.test/org/repo", False),
        ("GET", "https://git.test/org/repository", False),
        ("GET", "https://git.test/org/repo/%252e%252e/other", False),
        ("GET", "http://git.test/org/repo", False),
        ("GET", "https://git.test:8443/org/repo", False),
    ],
)
def test_a_credential_is_only_for_reading_below_its_url(method, url, is_added):
    login = Login(URL("https://git.test/org/repo"), "", "", "")

    assert (
        login_for([login], method, URL(url, encoded=True), "application/x-git-upload-pack-request") is login
    ) == is_added


def test_no_proxy_is_read_as_people_write_it(monkeypatch):
    monkeypatch.setenv("https_proxy", "proxy.test:3128")
    monkeypatch.setenv("no_proxy", "10.0.0.0/8, *.corp.test,.lan.test,index.test:8443 fd00::/8")
    hosts = ["10.1.2.3", "a.corp.test", "lan.test", "index.test", "fd00::1", "11.0.0.1", "notcorp.test"]

    assert [host for host in hosts if proxy_for.__wrapped__("https", host)] == hosts[-2:]


@pytest.mark.parametrize(("password", "value"), [("long/password", "https://me:long%2Fpassword@a.test"), ("pw", "pw")])
def test_a_password_inside_a_setting_is_refused_before_anything_is_built(team, password, value):
    team.environment["PASSWORD"] = password
    credentials = [{"url": "https://index.test", "secret_env": "PASSWORD"}]
    team.configure(sandbox={"credentials": credentials, "env": {"INDEX": value}})

    for command in ("run", "shell"):
        assert "sandbox.env.INDEX holds your key or password" in team.swarm(command, status=2)
