"""What each provider's errors mean, and what the gateway does about them. The provider is the scripted stand-in."""

import json

import pytest

from orchestrator.journal import events as ev
from orchestrator.journal.events import Outcome
from orchestrator.rules.provider_faults import FaultCause, read_failure
from tests.support.lone_door import in_a_loop, lone_door
from tests.support.standin import KEY, Failure, Reply

ROUTES = [("anthropic", "messages"), ("openai", "responses"), ("openai", "chat/completions")]
TOO_LARGE = "Request too large for gpt-5.5 in organization org-1 on tokens per min (TPM): Limit 30000, Requested 41000."


def error(message, **fields):
    return json.dumps({"error": {"message": message, **fields}})


@pytest.mark.parametrize(
    ("status", "text", "cause"),
    [
        (429, error("You exceeded your current quota", code="insufficient_quota"), FaultCause.EMPTY_ACCOUNT),
        (200, error("You exceeded your current quota", code="insufficient_quota"), FaultCause.EMPTY_ACCOUNT),
        (400, error("You have reached your specified workspace API usage limits."), FaultCause.EMPTY_ACCOUNT),
        (429, error("Over", details={"error_code": "enforced_spend_limit_reached"}), FaultCause.EMPTY_ACCOUNT),
        (429, error("Insufficient balance or no resource package.", code="1113"), FaultCause.EMPTY_ACCOUNT),
        (403, error("Key limit exceeded", code=403), FaultCause.EMPTY_ACCOUNT),
        (401, error("invalid x-api-key", type="authentication_error"), FaultCause.BAD_KEY),
        (404, error("model: claude-2", type="not_found_error"), FaultCause.UNKNOWN_MODEL),
        (403, error("Project `p` does not have access to model `m`", code="model_not_found"), FaultCause.UNKNOWN_MODEL),
        (404, error("The API deployment does not exist.", code="DeploymentNotFound"), FaultCause.UNKNOWN_MODEL),
        (400, '{"message": "The provided model identifier is invalid."}', FaultCause.UNKNOWN_MODEL),
        (404, f"[{error('Publisher Model `projects/p/models/m` was not found')}]", FaultCause.UNKNOWN_MODEL),
        (400, error("a/b is not a valid model ID", code=400), FaultCause.UNKNOWN_MODEL),
        (404, error("model 'qwen3:8b' not found"), FaultCause.UNKNOWN_MODEL),
        (404, "404 page not found", FaultCause.WRONG_ADDRESS),
        (429, error(TOO_LARGE, code="rate_limit_exceeded"), FaultCause.OVER_THE_RATE_LIMIT),
    ],
)
def test_what_the_user_has_to_mend_is_named(status, text, cause):
    fault = read_failure(status, {}, text, 0, is_untried=True)

    assert (fault.cause, fault.is_fatal, fault.outcome) == (cause, True, Outcome.PROVIDER_FAULT)


@pytest.mark.parametrize(
    ("status", "text", "outcome", "is_passing"),
    [
        (200, '{"code": "context_length_exceeded"}', Outcome.CONTEXT_FULL, False),
        (400, error("This model's maximum context length is 4096 tokens."), Outcome.CONTEXT_FULL, False),
        (400, error("The prompt (length 9) is longer than the maximum model length"), Outcome.CONTEXT_FULL, False),
        (400, error("try increasing it", type="exceed_context_size_error"), Outcome.CONTEXT_FULL, False),
        (500, error("Context size has been exceeded.", type="server_error"), Outcome.CONTEXT_FULL, False),
        (400, '{"message": "Input is too long for requested model."}', Outcome.CONTEXT_FULL, False),
        (200, '{"code": "rate_limit_exceeded"}', Outcome.RATE_LIMITED, True),
        (200, error("Slow down", code=429), Outcome.RATE_LIMITED, True),
        (429, error("This would exceed your limit. Use a smaller context window."), Outcome.RATE_LIMITED, True),
        (200, error("Overloaded", type="overloaded_error"), Outcome.PROVIDER_FAULT, True),
        (200, error("Flagged: it asks about rate_limit bypasses", code="cyber_policy"), Outcome.FAILED, False),
        (400, error("The prompt was filtered", code="content_filter"), Outcome.FAILED, False),
        (403, error("m requires moderation. Your input was flagged", code=403), Outcome.FAILED, False),
        (400, error("Output blocked by content filtering policy"), Outcome.FAILED, False),
        (502, error("connect failed", code="ECONNREFUSED"), Outcome.PROVIDER_FAULT, True),
        (400, "Invalid schema for function 'get_billing_info'", Outcome.PROVIDER_FAULT, False),
    ],
)
def test_a_status_alone_does_not_say_what_went_wrong(status, text, outcome, is_passing):
    fault = read_failure(status, {}, text, 0, is_untried=True)

    assert (fault.outcome, fault.is_passing, fault.is_fatal) == (outcome, is_passing, False)


@pytest.mark.parametrize(("api", "route"), ROUTES[:2])
@pytest.mark.parametrize(("kind", "is_quota"), [("rate_limit_exceeded", True), ("overloaded_error", False)])
@in_a_loop
async def test_an_error_in_a_stream_before_any_content_is_free_and_sent_again(standin, api, route, kind, is_quota):
    standin.mishaps = [Failure(200, f"Not now, {KEY}", kind)]
    async with lone_door(standin, api) as door:
        status, text = await door.call(door.session(), route)

    assert status == 200 and "The script has ended" in text and "Not now" not in text
    assert [spent.tokens for spent in door.of(ev.Spent)] == [0, 1420] and not door.state.spending.estimated
    assert [pause.is_quota for pause in door.of(ev.OutageStarted)] == [is_quota] and KEY not in repr(door.events)


@in_a_loop
async def test_an_error_after_content_is_passed_on_and_charged(standin):
    content = {"choices": [{"delta": {"content": "Half"}}]}
    opening = {"choices": [{"delta": {"role": "assistant", "content": ""}}]}
    failure = {"error": {"code": 502, "message": "The upstream fell over"}}
    standin.mishaps = [Reply.stream(opening, failure), Reply.stream(opening, content, failure)]
    async with lone_door(standin, "openai") as door:
        _, text = await door.call(door.session(), "chat/completions")

    assert "Half" in text and "fell over" in text
    assert [(spent.usd > 0, spent.is_estimate) for spent in door.of(ev.Spent)] == [(False, False), (True, True)]


@in_a_loop
async def test_a_policy_refusal_reaches_its_own_session_and_pauses_nobody(standin):
    standin.failure = Failure(200, "This request was flagged", "bio_policy")
    async with lone_door(standin, "openai") as door:
        assert "was flagged" in (await door.call(door.session(), "responses"))[1]
        assert door.gateway.faults[1].outcome is Outcome.FAILED

    assert (len(standin.requests), door.of(ev.OutageStarted), door.state.spending.usd, door.reasons_to_stop) == (
        1,
        [],
        0,
        [],
    )


@in_a_loop
async def test_a_call_above_a_minutes_allowance_ends_its_own_session_and_quotes_the_provider(standin):
    standin.mishaps = [None, Failure(429, TOO_LARGE, "rate_limit_exceeded")]
    async with lone_door(standin, "openai") as door:
        first, second = door.session(), door.session()
        answers = [await door.call(token, "responses") for token in (first, second, first)]
        assert TOO_LARGE in door.gateway.faults[2].summary

    assert [status for status, _ in answers] == [200, 429, 200] and not door.of(ev.OutageStarted) + door.reasons_to_stop


@in_a_loop
async def test_a_model_that_the_provider_does_not_know_is_not_blamed_on_the_key(standin):
    standin.failure = Failure(404, "model: m", "not_found_error")
    async with lone_door(standin) as door:
        await door.call(door.session())

    (reason,) = door.reasons_to_stop
    assert "404: model: m" in reason and "does not know the model m" in reason and "key" not in reason


@in_a_loop
async def test_counting_tokens_is_free_and_pauses_nobody_however_it_goes(standin):
    standin.mishaps = [None, Failure(500, "oops")]
    async with lone_door(standin) as door:
        token = door.session()
        (status, text), (failed, _) = [await door.call(token, "messages/count_tokens", stream=False) for _ in "12"]

    assert (status, failed) == (200, 500) and json.loads(text)["input_tokens"] > 0
    assert not (door.of(ev.OutageStarted) or door.of(ev.Reserved) or door.gateway.faults)
