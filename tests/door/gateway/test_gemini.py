"""Gemini's API through the gateway. The provider is the scripted stand-in."""

import json
import shlex
import sys

import genai_prices
import pytest

from orchestrator.door.gateway.meter import Meter, Usage
from orchestrator.journal import events as ev
from orchestrator.rules.provider_faults import FaultCause, read_failure
from tests.support.lone_door import in_a_loop, lone_door, sent
from tests.support.standin import KEY, Reply
from tests.support.team import verified

COUNTS = {"promptTokenCount": 1000, "cachedContentTokenCount": 400}
BEGUN = {"candidates": [{"content": {"role": "model", "parts": [{"text": "Hel"}]}}], "usageMetadata": COUNTS}
ENDED = {
    "candidates": [{"content": {"role": "model", "parts": [{"text": "lo"}]}, "finishReason": "STOP"}],
    "usageMetadata": COUNTS | {"candidatesTokenCount": 20, "thoughtsTokenCount": 80, "totalTokenCount": 1100},
}
CLIENT = """
import os
from google import genai
with genai.Client() as client, open("a", "w") as file:
    for chunk in client.models.generate_content_stream(model=os.environ["SWARM_MODEL"], contents="Hi"):
        file.write(chunk.text)
"""


async def call(door, path="v1beta/models/m:generateContent", **fields):
    body, headers = {"contents": {"parts": {"text": "Hi"}}} | fields, {"x-goog-api-key": door.session()}
    async with door.client.post(f"http://door/model/{path}", json=body, headers=headers) as answer:
        return answer.status, await answer.text()


@pytest.mark.thorough
def test_googles_sdk_is_metered_at_the_list_price(team, standin):
    standin.failure, team.environment["GEMINI_API_KEY"] = Reply.stream(BEGUN, ENDED), KEY
    agent = {"api": "gemini", "model": "gemini-2.5-pro", "base_url": standin.url}
    script = f"{sys.executable} -c {shlex.quote(CLIENT)} && git add a && git commit -qm Work && task done"
    team.configure(script, tasks=verified("a"), agent=agent).swarm("run")

    ((path, headers, _),) = standin.requests
    assert (path, headers["x-goog-api-key"]) == ("/v1/models/gemini-2.5-pro:streamGenerateContent?alt=sse", KEY)
    (spent,) = team.events(ev.Spent)
    usage = genai_prices.Usage(input_tokens=1000, cache_read_tokens=400, output_tokens=100)
    listed = float(genai_prices.calc_price(usage, "gemini-2.5-pro", provider_id="google").total_price)
    assert spent.tokens == 1100 and spent.usd == pytest.approx(listed)
    assert team.upstream("show", "main:a") == "Hello"


@pytest.mark.parametrize(
    ("reply", "usage", "is_final"),
    [
        (Reply(json.dumps(ENDED, indent=2)), Usage(600, 400, output=100), True),
        (Reply.stream(BEGUN), Usage(600, 400), False),
        (Reply.stream({"promptFeedback": {"blockReason": "SAFETY"}, "usageMetadata": COUNTS}), Usage(600, 400), True),
    ],
)
def test_thoughts_are_output_and_only_a_finished_reply_is_final(reply, usage, is_final):
    meter = Meter(is_stream=reply.content_type == "text/event-stream")
    meter.feed(reply.text.encode())

    assert (meter.usage(), meter.is_final, meter.has_ended) == (usage, is_final, is_final)


@in_a_loop
async def test_a_tight_budget_lowers_the_cap_however_it_is_spelled(standin):
    standin.failure = Reply(json.dumps(ENDED))
    async with lone_door(standin, "gemini", budget={"usd": 2}) as door:
        path = "v1beta/models/m:generateContent?key=theirs&generationConfig.maxOutputTokens=60000"
        status, _ = await call(door, path, generation_config={"max_output_tokens": 60_000, "candidate_count": 2})

    ((body,), (reserved,)) = sent(standin), door.of(ev.Reserved)
    assert status == 200 and standin.requests[0][0] == "/v1beta/models/m:generateContent"
    assert (
        "generation_config" not in body and 2 * body["generationConfig"]["maxOutputTokens"] <= reserved.tokens < 22_000
    )


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"tools": [{"functionDeclarations": []}, {"google_search": {}}]}, "googleSearch"),
        ({"cached_content": "cachedContents/a"}, "cachedContent"),
        ({"contents": [{"parts": [{"function_response": {"parts": [{"file_data": {"file_uri": "a"}}]}}]}]}, "fileData"),
        ({"generationConfig": {"maxOutputTokens": 1, "max_output_tokens": 60_000}}, "whole numbers"),
        ({"path": "v1beta/models/m%2F..%2Fdear:generateContent"}, "the path of a Gemini call"),
        ({"path": "v1beta/models/m:batchGenerateContent"}, "forwards only"),
    ],
)
@in_a_loop
async def test_what_cannot_be_metered_is_not_forwarded(standin, fields, said):
    async with lone_door(standin, "gemini") as door:
        assert said in (await call(door, **fields))[1] and not standin.requests


def test_its_errors_are_read():
    def fault(status, message, detail):
        return read_failure(status, {}, json.dumps({"error": {"message": message, "details": [detail]}}), 100, True)

    assert fault(400, "API key not valid.", {"reason": "API_KEY_INVALID"}).cause is FaultCause.BAD_KEY
    assert fault(404, "models/x is not found for API version v1beta", {}).cause is FaultCause.UNKNOWN_MODEL
    assert fault(429, "You exceeded your current quota", {"retryDelay": "37s"}).reset == 137
