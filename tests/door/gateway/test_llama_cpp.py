"""The gateway in front of a server that was written elsewhere: llama.cpp, running a real model."""

import asyncio
import json
import shutil

import pytest
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

from orchestrator.journal import events as ev
from tests.conftest import unavailable
from tests.support.llama_cpp import CONTEXT, PROGRAM, llama_cpp, model_file
from tests.support.lone_door import lone_door

pytestmark = pytest.mark.thorough

APIS = {"messages": "anthropic", "responses": "openai", "chat/completions": "openai"}
PRICE = {"input": 10, "cache_read": 1, "output": 100}

on_each_route = pytest.mark.parametrize("route", APIS)
streamed_and_not = pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    if not shutil.which(PROGRAM):
        unavailable(f"{PROGRAM} not found: install conda-forge's llama.cpp")
    try:
        model_file()
    except (HfHubHTTPError, LocalEntryNotFoundError) as error:
        pytest.skip(f"the model hub does not supply the model: {error}")
    with llama_cpp(tmp_path_factory.mktemp("llama-cpp") / "log") as running:
        yield running


def said(text):
    return [{"role": "user", "content": text}]


def fields(route, messages, stream):
    prompt, cap = ("input", "max_output_tokens") if route == "responses" else ("messages", "max_tokens")
    return {prompt: messages, cap: 16, "stream": stream, "temperature": 0}


@on_each_route
@streamed_and_not
def test_what_is_metered_is_what_the_server_counts_for_a_new_prompt_and_a_cached_one(server, route, stream):
    messages = said(f"Quiz {stream} {route}. What is the capital of France?")  # which no other case has cached
    prompt = server.prompt_tokens(messages)

    async def check_a_call():
        before = server.counters()
        async with lone_door(server, APIS[route], prices={"m": PRICE}) as door:
            status, text = await door.call(door.session(), route, **fields(route, messages, stream))
        evaluated, generated = (now - then for now, then in zip(server.counters(), before, strict=True))
        cached = prompt - evaluated

        assert status == 200 and "Paris" in text
        assert door.state.spending.tokens == prompt + generated and not door.state.spending.estimated
        cost = evaluated * PRICE["input"] + cached * PRICE["cache_read"] + generated * PRICE["output"]
        assert door.state.spending.usd == pytest.approx(cost / 1e6)
        assert not door.of(ev.OutageStarted) and not door.gateway.faults
        return cached

    at_first, when_repeated = asyncio.run(check_a_call()), asyncio.run(check_a_call())
    assert at_first < when_repeated == prompt - 1  # the last token is always evaluated


@on_each_route
@streamed_and_not
def test_a_prompt_longer_than_the_context_fills_that_session_and_pauses_no_one(server, route, stream):
    async def check():
        async with lone_door(server, APIS[route]) as door:
            status, _ = await door.call(door.session(), route, **fields(route, said("word " * CONTEXT), stream))

        assert status == 400 and not door.of(ev.OutageStarted) and door.state.spending.tokens == 0
        assert door.gateway.faults[1].outcome is ev.Outcome.CONTEXT_FULL

    asyncio.run(check())


def test_counting_tokens_is_free_and_pauses_no_one(server):
    messages = said("How many tokens is this?")

    async def check():
        async with lone_door(server) as door:
            status, text = await door.call(door.session(), "messages/count_tokens", messages=messages, stream=False)

        assert status == 200 and json.loads(text) == {"input_tokens": server.prompt_tokens(messages)}
        assert not door.of(ev.OutageStarted) and not door.gateway.faults and door.state.spending.tokens == 0

    asyncio.run(check())
