"""A team with long contexts near the end of its budget. The provider is the billing stand-in, the agents scripted."""

import asyncio
import json

import pytest

from orchestrator.journal import events as ev
from tests.support.billing_standin import BillingStandIn
from tests.support.lone_door import in_a_loop, lone_door, sent
from tests.support.long_contexts import CONTEXT, converse
from tests.support.standin import Reply

ROUTES = [("anthropic", "claude-sonnet-5-5"), ("openai", "gpt-5.5")]


@pytest.fixture
def provider():
    with BillingStandIn() as server:
        yield server


@pytest.mark.parametrize(("api", "model"), ROUTES)
@in_a_loop
@pytest.mark.thorough
async def test_sixteen_agents_work_on_until_nine_tenths_are_spent_and_never_see_a_shortened_reply(provider, api, model):
    sizes = iter(([3000] * 19 + [20_000]) * 1000)
    provider.output = lambda: next(sizes)
    async with lone_door(provider, api, agent={"cli": "claude", "model": model}, budget={"usd": 50}) as door:
        tokens = [door.session() for _ in range(16)]
        agents = await asyncio.gather(*(converse(door, token, api, model) for token in tokens))

    assert min(agent.spent_when_told for agent in agents) > 45 and min(agent.turns for agent in agents) >= 5
    assert provider.cut_short and not any(agent.saw_a_cut for agent in agents)
    assert provider.bill == pytest.approx(door.state.spending.usd) and provider.bill <= 50


@in_a_loop
async def test_with_half_the_budget_left_all_sixteen_can_be_in_flight(standin):
    async with lone_door(standin, "openai", budget={"usd": 25}, prices={"m": {"input": 5, "output": 30}}) as door:
        standin.may_answer.clear()
        tokens = [door.session() for _ in range(16)]
        calls = asyncio.gather(*(door.call(token, "responses", input="x" * CONTEXT) for token in tokens))
        await door.until(lambda: len(standin.requests) == 16)
        assert 24 < sum(held.usd for held in door.state.spending.reserved.values()) <= 25
        standin.may_answer.set()
        await calls


@in_a_loop
async def test_a_sub_agents_calls_do_not_raise_the_next_estimate(provider):
    def said(*texts):
        return [{"role": "user", "content": text} for text in texts]

    main, model = " ".join(map(str, range(100_000))), "claude-sonnet-5-5"
    async with lone_door(provider) as door:
        token = door.session()
        await door.call(token, model=model, messages=said(main), max_tokens=1)
        for turn in range(1, 20):
            await door.call(token, model=model, messages=said(*["look " * 1000] * turn), max_tokens=1)
        await door.call(token, model=model, messages=said(main, "more"), max_tokens=1)

    assert door.of(ev.Spent)[-1].tokens < door.of(ev.Reserved)[-1].tokens < door.of(ev.Spent)[-1].tokens + 5000


@in_a_loop
async def test_a_reply_that_the_whole_budget_cuts_short_ends_the_session_as_out_of_money(provider):
    provider.output = lambda: 100_000
    async with lone_door(provider, "openai", budget={"usd": 1}) as door:
        status, text = await door.call(door.session(), "responses", model="gpt-5.5", input=["Write a lot"])
        assert door.gateway.faults[1].outcome is ev.Outcome.BUDGET_SPENT

    assert status == 429 and "budget.usd" in text and provider.cut_short == 1 and provider.bill <= 1


@in_a_loop
async def test_a_reply_that_reaches_the_agents_own_limit_is_passed_on(provider):
    async with lone_door(provider) as door:
        _, text = await door.call(door.session(), model="claude-sonnet-5-5", messages=["Hi"], max_tokens=5)

    assert "max_tokens" in text and provider.cut_short == 1


@in_a_loop
async def test_a_chat_completion_with_no_limit_of_its_own_gets_more_room_once_it_has_needed_it(standin):
    choice, usage = {"message": {"content": "Long"}, "finish_reason": "length"}, {"completion_tokens": 16_384}
    standin.mishaps = [Reply(json.dumps({"choices": [choice], "usage": usage | {"prompt_tokens": 1}}))]
    async with lone_door(standin, "openai", budget={"usd": 10}) as door:
        assert (await door.call(door.session(), "chat/completions"))[0] == 200

    assert [body["max_completion_tokens"] for body in sent(standin)] == [16_384, 64_000]
