"""What goes through the door besides git: model calls, allowed hosts and `task`."""

import json

import pytest

from orchestrator.config.schema import Price
from orchestrator.door.gateway.meter import Meter, Usage
from orchestrator.door.gateway.prices import Prices
from orchestrator.door.host_proxy import is_allowed
from orchestrator.journal.events import HostRefused, Outcome, SessionEnded
from tests.support.model_calls import REQUEST, model_call
from tests.support.standin import KEY, Failure

THROUGH_PROXY = """python3 - <<'END'
import base64, http.client, os
proxy = http.client.HTTPConnection(os.environ["SWARM_DOOR"].removeprefix("http://"))
password = {{"Proxy-Authorization": "Basic " + base64.b64encode(b"x:" + os.environ["SWARM_TOKEN"].encode()).decode()}}
if {tunnel}:
    proxy.set_tunnel({host!r}, {port}, password)
    proxy.request("GET", "/a?b=%20")
else:
    proxy.request("GET", "http://{host}:{port}/a?b=%20", headers=password)
print(proxy.getresponse().read().decode())
END"""


def with_gateway(team, standin, key_env="DUMMY_KEY", **settings):
    team.environment[key_env] = KEY
    agent = {"api": "anthropic", "base_url": f"{standin.url}/prefix/v1", "key_env": key_env}
    return team.configure(agent=agent, tasks=["only"], **settings).start().puppet()


def test_any_command_gets_the_gateway_which_forwards_model_routes_alone(team, standin):
    agent = with_gateway(team, standin)

    assert agent.environment["ANTHROPIC_BASE_URL"] == f"{agent.environment['SWARM_DOOR']}/model"
    assert model_call(agent).startswith("200")
    for path in ("/model/v1/organizations/api_keys", "/model/v1/messages/../files", "/model/v1/responses"):
        assert model_call(agent, path).startswith("404")
    ((path, headers, _),) = standin.requests
    assert (path, headers["x-api-key"]) == ("/prefix/v1/messages", KEY)
    assert team.status()["spend"]["tokens"] == 1420


def test_a_subscription_token_goes_as_a_bearer(team, standin):
    model_call(with_gateway(team, standin, "CLAUDE_CODE_OAUTH_TOKEN"))

    headers = standin.requests[0][1]
    assert (headers["Authorization"], headers["x-api-key"]) == (f"Bearer {KEY}", None)
    assert headers["anthropic-beta"] == "oauth-2025-04-20"


def test_a_model_with_no_price_is_never_free_under_a_dollar_budget(team, standin):
    team.environment["DUMMY_KEY"] = KEY
    body = json.dumps({"model": "unheard-of", "messages": []})
    agent = {"api": "anthropic", "base_url": standin.url, "key_env": "DUMMY_KEY"}
    team.configure(REQUEST.format(method="POST", path="/model/v1/messages", body=body), agent=agent, budget={"usd": 1})

    assert "prices: {unheard-of:" in team.swarm("run", status=2)
    assert standin.requests == []


def test_a_provider_fault_does_not_count_against_the_task(team, standin):
    agent = with_gateway(team, standin, attempts=1)
    standin.failure = Failure(529, "overloaded")
    assert model_call(agent).startswith("529")
    agent.exit(1)

    assert team.event(SessionEnded).outcome is Outcome.PROVIDER_FAULT
    assert team.puppet(2).task == "only"


def test_an_agents_token_reaches_no_operator_or_loop_call(team):
    agent = team.configure().start().puppet()

    for name in ("stop", "land", "next", "saved", "report"):
        assert agent.run(REQUEST.format(method="POST", path=f"/call/{name}", body="{}")).startswith("403")
    assert "bad request" in agent.run(REQUEST.format(method="POST", path="/call/note", body='{"text": 1}'))
    assert "not valid" in agent.fail("SWARM_TOKEN=guess task list")


@pytest.mark.parametrize("tunnel", [True, False])
def test_allowed_hosts_are_reached_and_others_are_not(team, standin, tunnel):
    port = standin.server_port
    agent = team.configure(sandbox={"allow": [f"127.0.0.1:{port}"]}).start().puppet()

    assert agent.run(THROUGH_PROXY.format(tunnel=tunnel, host="127.0.0.1", port=port)).strip() == "page /a?b=%20"
    agent.run(THROUGH_PROXY.format(tunnel=tunnel, host="localhost", port=port) + "\ntrue")
    assert len(standin.requests) == 1 and "Proxy-Authorization" not in standin.requests[0][1]
    assert [event.host for event in team.events(HostRefused)] == [f"localhost:{port}"]


def test_an_allowed_name_that_resolves_to_a_private_address_is_refused(team, standin):
    port = standin.server_port
    agent = team.configure(sandbox={"allow": [f"localhost:{port}"]}).start().puppet()

    assert "a private address" in agent.run(THROUGH_PROXY.format(tunnel=False, host="localhost", port=port))
    assert standin.requests == []


@pytest.mark.parametrize(
    ("host", "port", "expected"),
    [
        ("crates.io", 443, True),
        ("static.crates.io", 80, True),
        ("crates.io", 22, False),
        ("evilcrates.io", 443, False),
        ("crates.io.example", 443, False),
        ("mirror", 8443, True),
        ("mirror", 443, False),
    ],
)
def test_the_allow_list(host, port, expected):
    assert is_allowed(["crates.io", "*.crates.io", "mirror:8443"], host, port) is expected


@pytest.mark.parametrize(
    ("is_stream", "reply"),
    [
        (False, '{"usage": {"input_tokens": 10,\n "cache_read_input_tokens": 30, "output_tokens": 7}}'),
        (
            False,
            '{"usage": {"prompt_tokens": 40, "prompt_tokens_details": {"cached_tokens": 30}, "completion_tokens": 7}}',
        ),
        (
            True,
            'data: {"message": {"usage": {"input_tokens": 10, "cache_read_input_tokens": 30, "output_tokens": 1}}}\r\n'
            'data: {"delta": {"text": "\\"usage\\""}}\n\ndata: {"usage": {"output_tokens": 7, "input_tokens": null}}',
        ),
    ],
)
def test_usage_is_read_however_the_reply_is_cut_up(is_stream, reply):
    meter = Meter(is_stream)
    for byte in reply.encode():
        meter.feed(bytes([byte]))

    assert meter.usage() == Usage(input=10, cache_read=30, output=7)


def test_the_users_prices_come_first():
    prices = Prices("anthropic", {"claude-sonnet-4-5": Price(input=1, output=10, cache_read=0)})

    assert prices.cost("claude-sonnet-4-5", Usage(10**6, 10**6, 10**6, 10**6)) == 12


def test_agents_list_add_and_release_tasks(team):
    agent = (
        team.configure(tasks=["first", {"id": "second", "description": "The other", "steps": ["Do it"]}])
        .start()
        .puppet()
    )

    assert agent.run("task list").splitlines()[:2] == ["open  second: The other", "held  first: agent-01 (session 1)"]
    assert "Added tidy-up" in agent.run("task add 'Tidy up' --verify true --after second")
    assert "exists already" in agent.run("task add tidy_up")
    assert "no task called" in agent.fail("task add Other --after missing")
    assert "tidy-up waits for second" in agent.fail("task claim tidy-up")
    assert "- Do it" in agent.run("task claim")
    agent.run("test -e current_tasks/second.txt && task release first -m 'too hard'")
    assert "too hard" in team.state.backlog.handovers["first"].release
    assert "4000 characters" in agent.fail("task note $(printf %05000d 0)")
    assert "task claim [ID]" in agent.fail("task frobnicate")
