"""Token counts in the odd shapes that compatible servers send. The provider is the scripted stand-in."""

import json

import pytest
import yaml

from orchestrator.agents.provider import Provider
from orchestrator.config.schema import Config
from orchestrator.door.gateway.meter import Meter, Usage
from orchestrator.door.gateway.prices import Prices
from orchestrator.journal import events as ev
from tests.support.lone_door import in_a_loop, lone_door
from tests.support.standin import Reply

TEXT = {"type": "content_block_delta", "delta": {"text": "Some words."}}


def messages(first, last):
    start = {"type": "message_start", "message": {"usage": first}}
    return Reply.stream(start, TEXT, {"type": "message_delta", "usage": last}, {"type": "message_stop"})


def chat(**usage):
    return Reply(json.dumps({"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}], "usage": usage}))


@pytest.mark.parametrize(
    ("reply", "usage"),
    [
        (messages({"input_tokens": 10.0}, {"output_tokens": 1e4}), Usage(10, output=10_000)),
        (messages({"input_tokens": "10"}, {"output_tokens": "7"}), Usage(10, output=7)),
        (messages({"input_tokens": 500}, {"input_tokens": 0, "output_tokens": 1}), Usage(500, output=1)),
        (messages({"input_tokens": 0}, {"input_tokens": 500, "output_tokens": 1}), Usage(500, output=1)),
        (
            messages({"cache_read_input_tokens": 90}, {"cache_read_input_tokens": 0, "output_tokens": 1}),
            Usage(cache_read=90, output=1),
        ),
        (
            messages({"input_tokens": 90}, {"input_tokens": 0, "cache_read_input_tokens": 90, "output_tokens": 1}),
            Usage(cache_read=90, output=1),
        ),
        (chat(prompt_tokens=9, completion_tokens=5, reasoning_tokens=3), Usage(9, output=8)),
        (chat(prompt_tokens=9, completion_tokens=5, reasoning_tokens=3, total_tokens=14), Usage(9, output=5)),
        (chat(prompt_tokens=9, completion_tokens=5, total_tokens=17), Usage(9, output=8)),
        (
            chat(prompt_tokens=9, completion_tokens=5, completion_tokens_details={"reasoning_tokens": 70}),
            Usage(9, output=75),
        ),
        (
            chat(prompt_tokens=9, completion_tokens=5, completion_tokens_details={"reasoning_tokens": 3}),
            Usage(9, output=5),
        ),
        (chat(prompt_tokens=90, completion_tokens=5, cache_creation_input_tokens=80), Usage(10, 0, 80, 5)),
    ],
)
def test_odd_counts_are_read_for_what_they_mean(reply, usage):
    meter = Meter(is_stream=reply.content_type == "text/event-stream")
    meter.feed(reply.text.encode())

    assert meter.usage() == usage and meter.is_final


@pytest.mark.parametrize(
    "reply",
    [
        Reply.stream({"type": "message_start", "message": {}}, TEXT, {"type": "message_stop"}),
        Reply('{"type": "message", "content": [{"type": "text", "text": "Some words."}]}'),
        messages({"input_tokens": 0}, {"output_tokens": 0}),
        messages({"input_tokens": 1000, "output_tokens": 1}, {"output_tokens": 0}),
        messages({}, {"output_tokens": 40}),
        messages({"input_tokens": -5}, {"output_tokens": float("nan")}),
    ],
)
@in_a_loop
async def test_what_a_whole_reply_leaves_untold_is_estimated_and_pauses_nobody(standin, reply):
    standin.failure = reply
    async with lone_door(standin) as door:
        assert await door.call(door.session(), max_tokens=40) == (200, reply.text)

    (spent,) = door.of(ev.Spent)
    assert spent.is_estimate and spent.tokens >= 1040 and not door.of(ev.OutageStarted)


@pytest.mark.parametrize("model", ["unheard-of", "qwen3:8b", "org/name@2"])
def test_the_remedy_for_an_unpriced_model_can_be_pasted_and_prices_the_cache(model):
    written = yaml.safe_load(Prices("openai", {}).remedy(model).split("`")[3])
    prices = Prices("openai", Config(agent={"cli": "codex"}, **written).prices)

    assert prices.cost(model, Usage(cache_read=1000)) < prices.cost(model, Usage(input=1000)) / 5


def test_a_resellers_models_are_priced_by_its_own_list():
    reseller = Provider("anthropic", "https://openrouter.ai/api", "KEY", "dummy")

    assert Prices("anthropic", {}, reseller).knows("z-ai/glm-4.6") and not Prices("anthropic", {}).knows("z-ai/glm-4.6")
