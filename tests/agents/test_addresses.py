"""Where a call goes for each way of writing `base_url`."""

import ssl

import pytest

from orchestrator.agents.provider import Provider
from orchestrator.door import outbound
from orchestrator.journal import events as ev
from tests.support.lone_door import in_a_loop, lone_door
from tests.support.standin import KEY, Reply


@pytest.mark.parametrize(
    ("api", "base", "url"),
    [
        ("anthropic", "", "/v1/messages"),
        ("anthropic", "/v1", "/v1/messages"),
        ("anthropic", "/api/anthropic", "/api/anthropic/v1/messages"),
        ("anthropic", "/v1/account/gateway/anthropic", "/v1/account/gateway/anthropic/v1/messages"),
        ("anthropic", "/anthropic/v1/messages", "/anthropic/v1/messages"),
        ("openai", "", "/v1/responses"),
        ("openai", "/api/paas/v4", "/api/paas/v4/responses"),
        ("openai", "/v1beta/openai", "/v1beta/openai/responses"),
        ("openai", "/serving-endpoints", "/serving-endpoints/responses"),
        ("openai", "/a%2Fb/v1", "/a%2Fb/v1/responses"),
        ("openai", "/openai/?api-version=preview", "/openai/responses?api-version=preview"),
        ("openai", "/openai/responses?api-version=preview", "/openai/responses?api-version=preview"),
    ],
)
def test_a_base_is_used_as_its_makers_sdk_would(api, base, url):
    provider = Provider(api, f"https://host.invalid{base}", "KEY", KEY)

    assert str(provider.url(provider.routes[0])) == f"https://host.invalid{url}"


@in_a_loop
async def test_an_agent_cannot_replace_the_bases_query_or_choose_who_pays(standin):
    standin.url += "/openai?api-version=1"
    async with lone_door(standin, "openai") as door:
        headers = {"x-api-key": door.session(), "api-key": "mine", "anthropic-workspace-id": "other", "x-app": "cli"}
        await door.client.post("http://door/model/v1/responses?api-version=2&a=b", json={"model": "m"}, headers=headers)

    ((path, headers, _),) = standin.requests
    assert path == "/openai/responses?api-version=1&a=b"
    assert (headers["api-key"], headers["anthropic-workspace-id"], headers["x-app"]) == (None, None, "cli")


@pytest.mark.parametrize("status", [403, 404, 405])
@in_a_loop
async def test_a_base_that_leaves_out_its_version_still_works(standin, status):
    standin.url += "/api"
    standin.mishaps = [Reply("Not here", status, "text/plain")]
    async with lone_door(standin, "openai") as door:
        assert [(await door.call(door.session(), "responses"))[0] for _ in "12"] == [200, 200]

    assert [path for path, _, _ in standin.requests] == ["/api/responses", "/api/v1/responses", "/api/v1/responses"]
    assert not (door.reasons_to_stop or door.of(ev.OutageStarted))


def test_a_python_with_no_certificates_of_its_own_trusts_the_public_ones(monkeypatch):
    monkeypatch.setattr(ssl.SSLContext, "set_default_verify_paths", lambda _: None)
    monkeypatch.setattr(outbound, "users_certificates", str)

    assert ssl.create_default_context().get_ca_certs() == [] and len(outbound.trust.__wrapped__().get_ca_certs()) > 50
