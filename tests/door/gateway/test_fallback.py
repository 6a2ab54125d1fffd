"""Fallbacks, and outages that hold up only some roles. Each provider is a scripted stand-in."""

import asyncio
import json

import pytest

from orchestrator.agents.endpoints import endpoints_of
from orchestrator.config.load import parse_config
from orchestrator.door.gateway.meter import Usage
from orchestrator.door.gateway.prices import Prices
from orchestrator.errors import SetupError
from orchestrator.journal import events as ev
from orchestrator.views.overview import overview
from tests.support.lone_door import PRICES, endpoint, in_a_loop, lone_door, sent
from tests.support.model_calls import model_call
from tests.support.standin import HANG_UP, KEY, SILENCE, Failure, StandIn
from tests.support.states import state_after
from tests.support.team import verified

OTHER_KEY = "the-fallbacks-dummy-key"
AN_HOUR = Failure(429, "usage limit reached", headers={"retry-after": 3600})
TOO_LARGE = Failure(429, "Request too large for m on tokens per min (TPM)")
EMPTY = Failure(400, "Your credit balance is too low", "invalid_request_error")


@pytest.fixture
def second():
    with StandIn() as server:
        yield server


def with_fallback(standin, second, **settings):
    prices = PRICES | {"other": {"input": 1, "output": 1}}
    return lone_door(standin, fallbacks=[endpoint(second, model="other", key=OTHER_KEY)], prices=prices, **settings)


@in_a_loop
async def test_calls_move_to_the_fallback_and_back_each_with_its_own_model_key_and_price(standin, second):
    standin.mishaps = [Failure(429, "usage limit reached", headers={"retry-after": 4})]
    async with with_fallback(standin, second) as door:
        token = door.session()
        assert [(await door.call(token))[0] for _ in "12"] == [200, 200]
        seen = overview(door.state, True, 0)
        assert not (seen.waiting or door.state.are_clocks_stopped) and second.url in seen.fallbacks[0].endpoint
        await door.until(lambda: door.of(ev.Probing))
        await asyncio.sleep(0.1)
        assert (await door.call(token))[0] == 200 and not overview(door.state, True, 0).fallbacks

    assert [body["model"] for body in sent(standin) + sent(second)] == ["m", "m", "other", "other"]
    assert [{headers["x-api-key"] for _, headers, _ in one.requests} for one in (standin, second)] == [
        {KEY},
        {OTHER_KEY},
    ]
    assert door.state.spending.by_model == pytest.approx({"m": 0.016, "other": 2 * 0.00142})


@pytest.mark.parametrize("failure", [EMPTY, TOO_LARGE, Failure(529, "overloaded"), HANG_UP, "refused"], ids=str)
@in_a_loop
async def test_the_agent_never_hears_of_a_first_choice_that_is_empty_or_down(standin, second, failure):
    standin.failure = failure
    if failure == "refused":
        standin.__exit__()
    async with with_fallback(standin, second) as door:
        assert (await door.call(door.session()))[0] == 200

    assert len(second.requests) == 1 and door.reasons_to_stop == []


@pytest.mark.parametrize(
    "failure",
    [Failure(403, "The security token included in the request is expired"), Failure(404, "model: m")],
    ids=str,
)
@in_a_loop
async def test_a_key_or_a_model_that_is_withdrawn_in_the_night_gives_way_to_the_fallback(standin, second, failure):
    standin.mishaps, standin.failure = [None], failure
    async with with_fallback(standin, second) as door:
        assert [(await door.call(door.session()))[0] for _ in "12"] == [200, 200]

    assert len(second.requests) == 1 and door.reasons_to_stop == []


@in_a_loop
async def test_a_call_that_the_fallback_rejects_waits_for_the_first_choice(standin, second):
    standin.mishaps, second.failure = [Failure(429, "wait", headers={"retry-after": 4})], Failure(400, "not here")
    async with with_fallback(standin, second) as door:
        assert (await door.call(door.session()))[0] == 200

    assert (len(standin.requests), len(second.requests)) == (2, 1)


@in_a_loop
async def test_one_call_that_no_endpoint_will_take_does_not_stop_the_run(standin, second):
    standin.mishaps, second.failure = [None, TOO_LARGE], EMPTY
    async with with_fallback(standin, second) as door:
        assert [(await door.call(door.session()))[0] for _ in "123"] == [200, 429, 200]

    assert door.reasons_to_stop == []


@in_a_loop
async def test_calls_do_not_wait_for_long_on_a_probe_that_hangs(standin, second):
    standin.mishaps = [Failure(529, "overloaded"), SILENCE]
    async with with_fallback(standin, second) as door:
        probe = asyncio.create_task(door.call(door.session()))
        await door.until(lambda: len(standin.requests) == 2)
        assert (await door.call(door.session()))[0] == 200 and len(second.requests) == 1
        probe.cancel()


def test_two_projects_at_one_cloud_are_two_endpoints_and_a_region_costs_more():
    agent = agent_of(
        "agent: {cli: claude, model: claude-sonnet-5-5, cloud: vertex, project: a,"
        " fallback: [{project: b}, {region: eu}]}"
    )
    endpoints = endpoints_of(agent, "anthropic")
    costs = [Prices("anthropic", {}, one.provider).cost(agent.model, Usage(input=10**5)) for one in endpoints]

    assert len({one.name for one in endpoints}) == 3 and costs == pytest.approx([0.2, 0.2, 0.22])


def test_the_hours_stop_only_while_no_agent_of_the_present_team_can_work():
    routing = ev.Routing({"share": ("a",), "worker": ("b",)}, {"share": 1, "worker": 2})
    events = [ev.RunStarted("", 1, "", "", routing=routing), ev.OutageStarted("limit", 9, True, "a")]

    assert state_after(*events).are_clocks_stopped and not state_after(*events, ev.Scaled(4)).are_clocks_stopped


@in_a_loop
async def test_one_hiccup_is_waited_out_because_the_fallbacks_cache_is_cold(standin, second):
    standin.mishaps = [Failure(529, "overloaded")]
    async with with_fallback(standin, second) as door:
        assert (await door.call(door.session()))[0] == 200

    assert second.requests == []


@in_a_loop
async def test_the_run_stops_only_when_no_endpoint_will_come_back_and_quotes_each(standin, second):
    standin.failure, second.failure = EMPTY, Failure(401, "no such key")
    async with with_fallback(standin, second) as door:
        assert (await door.call(door.session()))[0] == 429
    assert "credit balance" in door.reasons_to_stop[0] and "no such key" in door.reasons_to_stop[0]

    standin.mishaps, standin.failure = [Failure(429, "wait", headers={"retry-after": 4})], None
    async with with_fallback(standin, second) as door:
        call = asyncio.create_task(door.call(door.session()))
        await door.until(lambda: door.state.are_clocks_stopped)
        assert (await call)[0] == 200 and door.reasons_to_stop == []


@in_a_loop
async def test_a_mistyped_first_choice_is_not_papered_over(standin, second):
    standin.failure = Failure(401, "no such key")
    async with with_fallback(standin, second) as door:
        await door.call(door.session())

    assert "Check the key" in door.reasons_to_stop[0] and second.requests == []


@in_a_loop
async def test_reasoning_that_another_provider_sealed_is_left_out_once_it_is_refused(standin, second):
    def turn(seal):
        return {
            "role": "assistant",
            "content": [{"type": "thinking", "signature": seal}, {"type": "text", "text": "a"}],
        }

    standin.failure, second.mishaps = AN_HOUR, [Failure(400, "Invalid `signature` in `thinking` block")]
    async with with_fallback(standin, second) as door:
        token = door.session()
        assert (await door.call(token, messages=[turn("theirs")]))[0] == 200
        assert (await door.call(token, messages=[turn("theirs"), turn("its own")]))[0] == 200

    assert ["theirs" in body for _, _, body in second.requests] == [True, False, False]
    assert sent(second)[-1]["messages"][1] == turn("its own")


def test_a_limit_holds_only_the_roles_on_that_provider_until_the_user_adds_a_fallback(team, standin, second):
    team.environment |= {"FIRST_KEY": KEY, "SECOND_KEY": OTHER_KEY}
    agent = {"api": "anthropic", "base_url": standin.url, "key_env": "FIRST_KEY"}
    other = {"base_url": second.url, "key_env": "SECOND_KEY"}
    settings = {"tasks": verified(*"abcde"), "agents": 2, "roles": {"other": other | {"agents": 1}}}
    standin.failure = AN_HOUR
    by_role = {one.role: one for one in team.configure(agent=agent, **settings).start().puppets(2)}
    call = 'curl -sf "$ANTHROPIC_BASE_URL/v1/messages" -H "x-api-key: $SWARM_TOKEN" -d '
    held = by_role["worker"].start(call + repr(json.dumps({"model": "claude-sonnet-5-5"})))
    team.event(ev.OutageStarted)

    assert model_call(by_role["other"]).startswith("200")
    assert team.status()["waiting"]["roles"] == ["worker"] and not team.state.are_clocks_stopped
    by_role["worker"].exit(1)
    by_role["other"].finish()
    team.puppet(3).finish()
    assert [team.puppet(number).role for number in (3, 4)] == ["other", "other"]
    held.communicate()

    team.configure(agent=agent | {"fallback": [other]}, commit=False, **settings)
    assert team.puppet(5).role == "worker" and model_call(team.puppet(5)).startswith("200")
    assert f"Using {second.url}" in team.swarm("status") and len(standin.requests) == 1


def agent_of(text, role="worker"):
    return parse_config(text.encode()).agent_of(role)


def test_a_fallback_takes_from_the_first_choice_only_what_still_applies():
    text = """
    agent:
      {cli: claude, model: a, cloud: bedrock, region: us-east-1,
       fallback: [{region: us-west-2}, {base_url: "https://api.anthropic.com", key_env: KEY, model: b}]}
    judge: {model: c}
    evaluator: {cloud: vertex, project: mine}
    """
    choices = [(one.model, one.cloud, one.region, one.key_env) for one in agent_of(text, "judge").choices]

    assert choices == [
        ("c", "bedrock", "us-east-1", None),
        ("c", "bedrock", "us-west-2", None),
        ("b", None, None, "KEY"),
    ]
    assert [(one.cloud, one.region) for one in agent_of(text, "evaluator").choices] == [("vertex", None)]


@pytest.mark.parametrize(
    ("keys", "remedy"),
    [
        ("fallback: [{base_url: 'https://openrouter.ai/api'}]", "a `key_env`, so that"),
        ("model: a, fallback: [{model: a}]", "must differ"),
        ("fallback: [{modle: a}]", "nearest known key is `model`"),
        ("fallback: [a]", "such as `model: …`"),
        ("model: a, cloud: bedrock", "needs `region`"),
        ("model: a, cloud: bedrock, region: 'x.example/'", "a region's id"),
        ("model: a, cloud: vertex", "needs `project`"),
        ("model: a, cloud: azure", "needs `base_url`"),
        ("model: a, cloud: bedrock, region: r, fallback: [{base_url: 'https://b.example'}]", "repeat `cloud: bedrock`"),
        ("region: us-east-1", "belongs to `cloud"),
    ],
)
def test_a_mistake_in_an_endpoint_is_named(keys, remedy):
    with pytest.raises(SetupError, match=remedy):
        agent_of(f"agent: {{cli: claude, {keys}}}")
