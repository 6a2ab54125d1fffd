"""Bedrock, Vertex and Azure, through their makers' real libraries, against loopback servers written from their docs."""

import hashlib
import hmac
import json
import re
import time
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.conftest import installed, require
from tests.support.model_calls import model_call
from tests.support.standin import KEY, Failure, Handler, StandIn
from tests.support.team import WORK, verified

AWS_SECRET = "dummy-aws-secret-access-key"


class Cloud(Handler):
    """Issues tokens as the three clouds' token services do. Each is about to expire, so it has to be renewed."""

    def do_GET(self):
        token, expiry = self._issue(), datetime.now(UTC) + timedelta(seconds=60)
        if self.path == "/aws":
            keys = {"AccessKeyId": "DUMMYID", "SecretAccessKey": AWS_SECRET}
            return self._json(keys | {"Token": token, "Expiration": expiry.isoformat()})
        self.server.audience = parse_qs(self.path.partition("?")[2])["resource"][0]
        return self._json({"access_token": token, "expires_on": str(int(expiry.timestamp())), "token_type": "Bearer"})

    def do_POST(self):
        if self.path != "/google":
            return super().do_POST()
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        claims = jwt.decode(form["assertion"][0], self.server.public_key, ["RS256"], options={"verify_aud": False})
        self.server.audience = claims["scope"]
        return self._json({"access_token": self._issue(), "expires_in": 60})

    def _issue(self):
        self.server.tokens.append(f"short-lived-dummy-token-{time.time_ns()}")
        return self.server.tokens[-1]

    def _json(self, value):
        self._answer(200, "application/json", json.dumps(value))


@pytest.fixture
def cloud(team):
    """Each library is pointed at it, and kept from every other source of credentials."""
    key = rsa.generate_private_key(65537, 2048)
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    with StandIn(handler=Cloud) as server:
        server.tokens, server.public_key = [], key.public_key()
        account = {"type": "service_account", "client_email": "swarm@example.invalid", "project_id": "mine"}
        account |= {"private_key": pem.decode(), "token_uri": f"{server.url}/google"}
        (team.stage / "google.json").write_text(json.dumps(account))
        team.environment |= {
            "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{server.url}/aws",
            "AWS_EC2_METADATA_DISABLED": "true",
            "GOOGLE_APPLICATION_CREDENTIALS": str(team.stage / "google.json"),
            "NO_GCE_CHECK": "true",
            "AZURE_TOKEN_CREDENTIALS": "ManagedIdentityCredential",
            "IDENTITY_ENDPOINT": f"{server.url}/azure",
            "IDENTITY_HEADER": "dummy",
            "https_proxy": server.url,  # which tunnels nowhere
        }
        yield server


def is_signed_for_aws(path, headers, body, scope):
    """Signature Version 4, worked out afresh."""
    found = re.fullmatch(
        rf"AWS4-HMAC-SHA256 Credential=DUMMYID/(\d+/{scope}/aws4_request), SignedHeaders=(\S+), Signature=(\w+)",
        headers["Authorization"],
    )
    listed = "".join(f"{name}:{headers[name]}\n" for name in found[2].split(";"))
    canonical = ["POST", *path.partition("?")[::2], listed, found[2], hashlib.sha256(body.encode()).hexdigest()]
    text = [
        "AWS4-HMAC-SHA256",
        headers["x-amz-date"],
        found[1],
        hashlib.sha256("\n".join(canonical).encode()).hexdigest(),
    ]
    key = f"AWS4{AWS_SECRET}".encode()
    for part in (*found[1].split("/"), "\n".join(text)):
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex() == found[3]


def land_a_task(team, cloud, cli, path, /, **keys):
    cloud.commands = ["env > environment", WORK]
    agent = {"cli": installed(cli), "base_url": cloud.url + path, **keys}
    output = team.configure(None, require("bubblewrap"), verified("a"), agent=agent).swarm("run")
    seen = output + team.logs() + team.upstream("show", "main:environment") + repr(team.events(object))

    assert len(cloud.requests) == 3 and not team.state.spending.estimated
    assert not any(secret in seen for secret in (AWS_SECRET, *cloud.tokens))
    return cloud.requests[-1]


@pytest.mark.parametrize(
    ("cli", "path", "model", "route", "usd"),
    [
        ("claude", "/anthropic/v1", "us.anthropic.claude-sonnet-5-5", "/messages?beta=true", 1.1 * 0.00125),
        pytest.param("codex", "/openai/v1", "openai.gpt-5.5", "/responses", 1.1 * 0.0031, marks=pytest.mark.thorough),
    ],
)
def test_bedrock_gets_signed_calls_and_charges_its_own_prices(team, cloud, cli, path, model, route, usd):
    found, headers, body = land_a_task(team, cloud, cli, path, cloud="bedrock", region="us-east-1", model=model)

    assert found == path + route and is_signed_for_aws(found, headers, body, "us-east-1/bedrock")
    assert headers["x-amz-security-token"] == cloud.tokens[-1] != cloud.tokens[0] and not headers["x-api-key"]
    assert "context_management" not in json.loads(body) and team.state.spending.usd == pytest.approx(3 * usd)


def test_vertex_gets_the_model_in_the_path_and_a_renewed_token(team, cloud):
    keys = {"cloud": "vertex", "project": "mine", "model": "claude-sonnet-5-5"}
    path, headers, body = land_a_task(team, cloud, "claude", "/v1", **keys)

    assert path == "/v1/projects/mine/locations/global/publishers/anthropic/models/claude-sonnet-5-5:streamRawPredict"
    assert json.loads(body)["anthropic_version"] == "vertex-2023-10-16" and "model" not in json.loads(body)
    assert headers["Authorization"] == f"Bearer {cloud.tokens[-1]}" and len(cloud.tokens) > 1
    assert cloud.audience == "https://www.googleapis.com/auth/cloud-platform"


@pytest.mark.parametrize(
    ("cli", "model", "base", "path", "audience"),
    [
        (
            "codex",
            "gpt-5.5",
            "/openai?api-version=preview",
            "/openai/responses?api-version=preview",
            "cognitiveservices",
        ),
        pytest.param(
            "claude",
            "claude-sonnet-5-5",
            "/anthropic",
            "/anthropic/v1/messages?beta=true",
            "ai",
            marks=pytest.mark.thorough,
        ),
    ],
)
def test_azure_gets_an_entra_token(team, cloud, cli, model, base, path, audience):
    found, headers, _ = land_a_task(team, cloud, cli, base, cloud="azure", model=model)

    assert (found, headers["Authorization"]) == (path, f"Bearer {cloud.tokens[-1]}")
    assert cloud.audience == f"https://{audience}.azure.com"


def start(team, cloud, /, **keys):
    team.environment["DUMMY_KEY"] = KEY
    agent = {"api": "anthropic", "base_url": cloud.url, "model": "claude-sonnet-5-5"} | keys
    return team.configure(agent=agent, tasks=["only"], prices={"../x?y": {"input": 0, "output": 0}}).start().puppet()


def test_a_clouds_own_api_key_needs_no_login(team, cloud):
    agent = start(team, cloud, api="openai", cloud="azure", key_env="DUMMY_KEY")
    model_call(agent, "/model/v1/responses", "claude-sonnet-5-5")

    assert cloud.requests[0][1]["api-key"] == KEY and cloud.tokens == []


def test_a_models_name_stays_one_segment_of_vertexs_path(team, cloud):
    model_call(start(team, cloud, cloud="vertex", project="mine"), model="../x?y")

    assert cloud.requests[0][0].endswith("/models/..%2Fx%3Fy:rawPredict")


def test_a_token_that_an_error_quotes_is_blanked(team, cloud):
    class Quoting(Failure):
        message = property(lambda _: f"bad signature for {cloud.tokens[-1]}", lambda *_: None)

    cloud.failure = Quoting(400, "")

    assert "bad signature for [key]" in model_call(start(team, cloud, cloud="bedrock", region="us-east-1"))


def test_missing_credentials_stop_the_run_in_the_librarys_words(team, cloud):
    del team.environment["AWS_CONTAINER_CREDENTIALS_FULL_URI"]
    agent = start(team, cloud, cloud="bedrock", region="us-east-1")
    agent.start(
        """curl -s $ANTHROPIC_BASE_URL/v1/messages -H "x-api-key: $SWARM_TOKEN" -d '{"model": "../x?y"}'"""
    ).wait()

    assert "your AWS login could not be loaded: Unable to locate credentials" in team.finish(2)


def test_a_clouds_secret_is_kept_out_of_sandboxes(team, cloud):
    team.environment["AWS_SECRET_ACCESS_KEY"] = AWS_SECRET
    agent = {"api": "anthropic", "model": "claude-sonnet-5-5", "base_url": cloud.url}
    team.configure(agent=agent | {"cloud": "bedrock", "region": "us-east-1"}, sandbox={"env": {"A": AWS_SECRET}})

    assert "from $AWS_SECRET_ACCESS_KEY" in team.swarm("run", status=2)
