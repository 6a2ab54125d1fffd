"""The budget, and the team's answer to a provider in trouble. The provider is the scripted stand-in."""

import asyncio
import json
import time
from itertools import pairwise

import pytest

from orchestrator.door.gateway import forwarding
from orchestrator.door.gateway.call import FRAMING_TOKENS, IMAGE_TOKENS, Cache, ModelCall
from orchestrator.door.gateway.meter import Meter, Usage
from orchestrator.door.gateway.prices import Prices
from orchestrator.errors import Refusal
from orchestrator.journal import events as ev
from orchestrator.rules.provider_faults import ProviderFault, pause_until, reset_time
from tests.support.lone_door import in_a_loop, lone_door, sent
from tests.support.standin import CUT, Failure

NOW = 1_800_000_000  # 2027-01-15T08:00:00Z


@pytest.mark.parametrize(("key", "limit"), [("usd", 30), ("tokens", 300_000), ("task_usd", 30)])
@in_a_loop
async def test_sixty_four_agents_that_use_all_they_ask_for_never_pass_the_cap(standin, key, limit):
    standin.is_greedy = True

    async def spend(token, number):
        while (answer := await door.call(token, max_tokens=5000 + 200 * number))[0] == 200:
            pass
        return answer

    async with lone_door(standin, budget={key: limit}) as door:
        answers = await asyncio.gather(*(spend(door.session("shared"), number) for number in range(64)))

    assert all(status == 429 and f"budget.{key}" in text for status, text in answers)
    charged = sum(body["max_tokens"] for body in sent(standin)) / (1 if key == "tokens" else 10_000)
    assert (
        0.97 * limit < charged <= (door.state.spending.tokens if key == "tokens" else door.state.spending.usd) <= limit
    )
    assert bool(door.state.spending.budget_spent) == (key != "task_usd") != ("shared" in door.state.backlog.blocked)


@in_a_loop
async def test_a_call_waits_for_those_in_flight_then_is_lowered_to_fit_with_its_thinking(standin):
    async with lone_door(standin, budget={"usd": 2}) as door:
        standin.may_answer.clear()
        first = asyncio.create_task(door.call(door.session(), max_tokens=15_000))
        await door.until(lambda: standin.requests)
        thinking = {"type": "enabled", "budget_tokens": 100_000}
        second = asyncio.create_task(door.call(door.session(), max_tokens=128_000, thinking=thinking))
        assert (await door.call(door.session(), "files"))[0] == 404  # a round trip, by which time it is waiting
        assert len(door.of(ev.Reserved)) == 1
        standin.may_answer.set()
        assert [status for status, _ in await asyncio.gather(first, second)] == [200, 200]

    asked, lowered = sent(standin)
    assert asked["max_tokens"] == 15_000
    assert 19_000 < lowered["max_tokens"] < 20_000 and lowered["thinking"]["budget_tokens"] < lowered["max_tokens"]


@in_a_loop
async def test_a_sessions_limit_stops_that_session_alone(standin):
    standin.is_greedy = True
    async with lone_door(standin, budget={"session_usd": 1}) as door:
        spender = door.session()
        assert [(await door.call(spender, max_tokens=8000))[0] for _ in range(2)] == [200, 429]
        assert (await door.call(door.session(), max_tokens=8000))[0] == 200 and not door.state.spending.budget_spent


@in_a_loop
async def test_a_chat_completion_is_metered_though_it_did_not_ask_for_usage(standin):
    async with lone_door(standin, "openai", budget={"usd": 1}) as door:
        _, text = await door.call(door.session(), "chat/completions", n=2)

    assert "usage" not in text and text.endswith("data: [DONE]\n\n")
    assert door.state.spending.tokens == 1420 and not door.state.spending.estimated
    assert 4000 < sent(standin)[0]["max_completion_tokens"] < 5000


@pytest.mark.parametrize(("api", "route"), [("anthropic", "messages"), ("openai", "responses")])
@in_a_loop
async def test_a_stream_that_breaks_off_is_charged_as_an_estimate_and_backed_off_from(standin, api, route):
    standin.mishaps = [CUT]
    async with lone_door(standin, api) as door:
        assert (await door.call(door.session(), route))[0] == 502

    (spent,), (pause,) = door.of(ev.Spent), door.of(ev.OutageStarted)
    assert spent.is_estimate and 0.01 < spent.usd < door.of(ev.Reserved)[0].usd and not pause.is_quota


@in_a_loop
async def test_after_a_rate_limit_all_wait_then_one_probes_then_the_rest_return_one_by_one(standin):
    limit = Failure(429, "slow down", headers={"retry-after": 1})
    standin.mishaps = [limit] * 6  # five calls that are on their way, and then the first probe
    async with lone_door(standin) as door:
        standin.may_answer.clear()
        calls = [asyncio.create_task(door.call(door.session(), max_tokens=10)) for _ in range(5)]
        await door.until(lambda: len(standin.requests) == 5)
        standin.may_answer.set()
        assert [status for status, _ in await asyncio.gather(*calls)] == [200] * 5

    pauses, times = door.of(ev.OutageStarted), standin.times
    assert len(pauses) == 2 and len(times) == 11
    assert pauses[0].until <= times[5] < pauses[1].until <= times[6]
    reserved = [
        type(event) for event in door.events if isinstance(event, ev.Reserved | ev.OutageEnded | ev.OutageStarted)
    ]
    assert reserved[5:10] == [ev.OutageStarted, ev.Reserved, ev.OutageStarted, ev.Reserved, ev.OutageEnded]
    assert times[10] - times[6] > 0.7
    assert door.state.seconds < time.time() - times[0] - 1.9  # the clock stood still


@in_a_loop
async def test_an_agent_cannot_stop_the_run_by_asking_for_another_model(standin):
    standin.failure = Failure(403, "not for you")
    async with lone_door(standin) as door:
        token = door.session()
        assert "prices: {unheard-of:" in (await door.call(token, model="unheard-of"))[1]
        assert "list price" in (await door.call(token, model="claude-haiku-4-5", speed="fast"))[1]
        assert (await door.call(token, model="claude-haiku-4-5"))[0] == 403
        standin.mishaps = [None, Failure(404, "no item with that id")]
        assert [(await door.call(token))[0] for _ in range(2)] == [200, 404]

    assert door.reasons_to_stop == [] and len(standin.requests) == 3


@in_a_loop
async def test_a_call_that_alone_is_always_rate_limited_is_given_up(standin, monkeypatch):
    monkeypatch.setattr(forwarding, "MAX_LONE_REFUSALS", 0)
    standin.refuses = "haiku"
    async with lone_door(standin) as door:
        unlucky = asyncio.create_task(door.call(door.session(), model="claude-haiku-4-5"))
        await door.until(lambda: door.of(ev.OutageStarted))
        other = asyncio.create_task(door.call(door.session()))

        assert (await other)[0] == 200 and "this one call" in (await unlucky)[1]


@in_a_loop
async def test_spend_follows_the_task_in_hand(standin):
    async with lone_door(standin) as door:
        token = door.session("a")
        for task in "ab":
            door.journal.record(ev.Claimed(task, 1, "", ""))
            await door.call(token)
            door.journal.record(ev.TaskDone(task, 1, True))

    assert door.state.spending.by_task["a"] == door.state.spending.by_task["b"] > 0


@in_a_loop
async def test_floods_and_huge_requests_are_refused_without_reaching_the_provider(standin):
    async with lone_door(standin) as door:
        token = door.session()
        assert await door.call(token, padding="x" * 33 * 2**20) == (
            413,
            "swarm takes model calls of 32 MB at most. Send less.\n",
        )
        standin.may_answer.clear()
        calls = [asyncio.create_task(door.call(token, max_tokens=1)) for _ in range(40)]
        await door.until(lambda: sum(call.done() for call in calls) == 8)
        standin.may_answer.set()
        assert sorted(status for status, _ in await asyncio.gather(*calls)) == [200] * 32 + [503] * 8
        while (answer := await door.call(token, "files"))[0] == 404:
            pass
        assert "10 model calls a second" in answer[1]
        assert (await door.call(door.session(), max_tokens=1))[0] == 200


def call_with(route="v1/messages", **fields):
    return ModelCall(route, json.dumps({"model": "m"} | fields).encode())


def blocks(*parts):
    return [{"role": "user", "content": [{"type": "tool_result", "content": list(parts)}]}]


@pytest.mark.parametrize(
    "fields",
    [
        {"tools": [{"name": "Bash"}, {"type": "web_fetch_20250910"}]},
        {"input": [{"type": "additional_tools", "tools": [{"type": "web_search"}]}]},
        {"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]},
        {"mcp_servers": [{"url": "https://example.invalid"}]},
        {"previous_response_id": "resp_1"},
        {"thread": {"type": "continue", "previous_message_id": "msg_1"}},
        {"fallbacks": "default"},
        {"models": ["a-dearer-one"]},
        {"messages": blocks({"type": "image", "source": {"type": "url", "url": "https://example.invalid/secret"}})},
        {"input": [{"content": [{"type": "input_image", "image_url": "https://example.invalid/secret"}]}]},
        {"max_tokens": -1},
        {"max_tokens": "all"},
        {"model": "m\x1b[2J"},
    ],
)
def test_what_cannot_be_bounded_or_would_leave_the_sandbox_is_refused(fields):
    with pytest.raises(Refusal):
        call_with(**fields)


@pytest.mark.parametrize(
    ("fields", "is_dearer"),
    [
        ({"service_tier": "ultrafast"}, True),
        ({"service_tier": "one-that-is-new"}, True),
        ({"service_tier": ["priority"]}, True),
        ({"inference_geo": "eu"}, True),
        ({"reasoning": {"mode": "pro"}}, True),
        ({"prompt_cache_options": {"ttl": "12h"}}, True),
        ({"service_tier": "auto", "speed": None, "reasoning": {"effort": "high"}, "modalities": ["text"]}, False),
    ],
)
def test_a_setting_counts_as_dearer_unless_it_is_known_not_to_be(fields, is_dearer):
    assert bool(call_with(**fields).premium) == is_dearer


def test_a_calls_cost_follows_from_what_it_says_and_not_from_how_its_json_is_spelled():
    fields = {"model": "m", "system": [{"type": "text", "text": "é" * 5000, "cache_control": {"ttl": "1h"}}]}
    plain = json.dumps(fields, ensure_ascii=False)
    spelled = json.dumps(fields, indent=8).replace("cache_control", "cache\\u005fcontrol").replace("1h", "1\\u0068")
    one, other = (ModelCall("v1/messages", text.encode()) for text in (plain, spelled))

    assert (one.cache, one.max_input(None)) == (other.cache, other.max_input(None)) and one.cache is Cache.HOUR
    assert call_with(system=plain).cache is Cache.NONE  # such as this file, read by an agent
    assert call_with(cache_control={"type": "ephemeral"}, system="1h").cache is Cache.BRIEF


def test_text_that_the_provider_did_not_count_is_no_bound_on_a_later_call():
    text = " ".join(map(str, range(50_000)))
    hidden, shown = call_with(metadata=text), call_with(system=text)

    assert shown.max_input((hidden.outline, 10)) > len(text)


def test_a_key_given_twice_is_refused_and_a_tools_own_arguments_are_not_looked_at():
    with pytest.raises(Refusal):
        ModelCall("v1/messages", b'{"model": "dear", "model": "cheap"}')
    assert call_with(messages=blocks({"type": "tool_use", "input": {"type": "file", "background": True}})).model == "m"


def test_the_bound_on_input_counts_an_image_by_its_kind_and_a_repeat_by_its_last_count():
    image = {"type": "image", "source": {"type": "base64", "data": "A" * 10**6}}
    assert call_with(messages=blocks(image)).max_input(None) < IMAGE_TOKENS + FRAMING_TOKENS + 300

    history, system = [f"line {number}" for number in range(30_000)], "s" * 50_000
    earlier, later = (call_with(messages=history + more, system=system) for more in ([], ["x" * 9000]))
    assert 100_000 + 9000 < later.max_input((earlier.outline, 100_000)) < 100_000 + 9000 + 6000
    assert call_with(system="t" * 5000).max_input((earlier.outline, 100_000)) < 7000


def test_a_document_is_reserved_for_once_and_a_providers_own_compaction_is_counted():
    document = {"type": "document", "source": {"type": "base64", "data": "A" * 100}}
    first, second = (call_with(messages=blocks(document) + more) for more in ([], ["more"]))
    assert first.max_input(None) > 300_000 > 10_000 > second.max_input((first.outline, 5000))

    meter = Meter(is_stream=False)
    meter.feed(b'{"usage": {"input_tokens": 5, "iterations": [{"input_tokens": 900}, {"input_tokens": 5}]}}')
    assert meter.usage().input == 905


def test_cache_writes_for_an_hour_and_long_prompts_are_priced_and_reserved_apart():
    meter, prices = Meter(is_stream=False), Prices("anthropic", {})
    written = {"cache_creation_input_tokens": 3000, "cache_creation": {"ephemeral_1h_input_tokens": 1000}}
    meter.feed(json.dumps({"usage": written}).encode())

    assert prices.cost("claude-sonnet-4-5", meter.usage()) == pytest.approx((2000 * 3.75 + 1000 * 6) / 1e6)
    rates = [prices.highest_rates("claude-sonnet-4-5", 5000, cache)[0] * 1e6 for cache in Cache]
    assert rates == pytest.approx([3, 3.75, 6])
    for tokens in (199_000, 200_001, 900_000):
        input_rate, output_rate = prices.highest_rates("claude-sonnet-4-5", tokens, Cache.HOUR)
        worst = prices.cost("claude-sonnet-4-5", Usage(cache_write_1h=tokens, output=500))
        assert worst <= tokens * input_rate + 500 * output_rate + 1e-9


@pytest.mark.parametrize(
    ("headers", "text", "seconds"),
    [
        ({"retry-after": "61"}, "", 61),
        ({"retry-after": "1", "retry-after-ms": "1500"}, "", 1.5),
        ({"retry-after": "Fri, 15 Jan 2027 09:00:00 GMT"}, "", 3600),
        ({"anthropic-ratelimit-unified-reset": str(NOW + 18_000)}, "", 18_000),
        (
            {"anthropic-ratelimit-tokens-reset": "2027-01-15T08:00:30Z", "anthropic-ratelimit-tokens-remaining": "0"},
            "",
            30,
        ),
        ({"x-ratelimit-reset-tokens": "6m0s", "x-ratelimit-remaining-tokens": "0"}, "", 360),
        (
            {"x-ratelimit-reset-requests": "24h", "x-ratelimit-remaining-requests": "9"},
            "Please try again in 1.5s.",
            1.5,
        ),
        ({}, '{"error": {"type": "usage_limit_reached", "resets_in_seconds": 900}}', 900),
        ({}, "Rate limit is exceeded. Try again in 17 seconds.", 17),
        ({}, "have exceeded the token rate limit of your current tier. Please retry after 60 seconds.", 60),
        ({"retry-after": "999999999"}, "", 8 * 86400),
        ({"retry-after": "soon"}, "", None),
    ],
)
def test_the_reset_is_read_in_every_spelling(headers, text, seconds):
    assert reset_time(headers, text, NOW) == (seconds and NOW + seconds)


def test_a_provider_that_says_try_again_in_a_second_all_night_is_tried_under_eighty_times():
    times = [0.0]
    while times[-1] < 8 * 3600:
        fault = ProviderFault(ev.Outcome.RATE_LIMITED, "", reset=times[-1] + 1)
        times.append(pause_until(fault, len(times), times[-1], chance=0))

    assert len(times) < 80 and min(later - earlier for earlier, later in pairwise(times)) >= 1
    assert pause_until(fault, 5, 10**6, chance=1) - pause_until(fault, 5, 10**6, chance=0) == 8
