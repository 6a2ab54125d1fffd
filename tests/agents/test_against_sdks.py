"""Holds what swarm assumes against the makers' SDKs. `make check-models` checks the models with the newest."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from orchestrator.agents.models import CHEAP_MODELS, DEFAULT_MODELS
from orchestrator.door.gateway.call import ModelCall
from orchestrator.door.gateway.prices import Prices
from orchestrator.errors import Refusal
from orchestrator.rules.provider_faults import read_failure
from tests.support.sdks import literals, live_models

ROOT = Path(__file__).parents[2]

# Each has been read in the SDK, and changes neither the price of a token nor which tokens there are to pay for,
# beyond what the gateway reserves for.
HARMLESS = """
    access_programs audio betas cache_control compaction context_management diagnostics fallback_credit_token
    frequency_penalty function_call functions image include input instructions logit_bias logprobs
    max_completion_tokens max_output_tokens max_tokens max_tool_calls messages metadata model moderation n
    output_config parallel_tool_calls presence_penalty prompt_cache_key prompt_cache_retention reasoning_effort
    response_format safety_identifier seed server_timeout_minutes stop stop_sequences store stream_options system
    temperature text thinking tool_choice tools top_logprobs top_p truncation user verbosity
"""
HEADERS = "user_profile_id workspace_id"  # the SDK sends these as headers, which the gateway drops


def test_every_model_that_the_product_or_its_manual_names_is_live():
    pattern = r"\b(claude-(opus|sonnet|haiku|fable|mythos|[0-9])|gpt-[0-9])[a-z0-9.-]*"
    command = ["git", "grep", "--untracked", "-IoE", pattern, "--", ".", ":!tests"]
    found = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout.splitlines()

    assert any(DEFAULT_MODELS["claude"] in line for line in found)
    live = {model.replace(".", "-") for model in live_models()}  # resellers write 5-5 as 5.5
    assert [line for line in found if re.sub(r".*:|\.$", "", line).replace(".", "-") not in live] == []


@pytest.mark.parametrize(("cli", "api"), [("claude", "anthropic"), ("codex", "openai")])
def test_the_default_models_have_prices(cli, api):
    assert Prices(api, {}).knows(DEFAULT_MODELS[cli]) and Prices(api, {}).knows(CHEAP_MODELS[cli])


def test_every_field_of_a_request_is_harmless_or_guarded():
    from anthropic.types.beta.message_create_params import MessageCreateParamsBase
    from openai.types.chat.completion_create_params import CompletionCreateParamsBase
    from openai.types.responses.response_create_params import ResponseCreateParamsBase

    def is_guarded(field):
        try:
            return ModelCall(
                "v1/responses", json.dumps({"model": "m", field: {"mode": "x", "ttl": "x"}}).encode()
            ).premium
        except Refusal:
            return True

    kinds = (MessageCreateParamsBase, CompletionCreateParamsBase, ResponseCreateParamsBase)
    fields = {field for kind in kinds for field in kind.__annotations__} - {*HARMLESS.split(), *HEADERS.split()}
    assert "thread" in fields and {field for field in fields if not is_guarded(field)} == set()


def test_of_the_errors_that_a_stream_can_carry_only_the_providers_own_troubles_are_waited_out():
    from anthropic.types.shared import ErrorType
    from openai.types.responses import ResponseError

    codes = literals(ErrorType) | literals(ResponseError.model_fields["code"].annotation)
    errors = {code: json.dumps({"code": code, "message": "No."}) for code in codes if not code.startswith("memory_")}

    assert {code for code, text in errors.items() if read_failure(200, {}, text, 0, False).is_passing} == {
        *("rate_limit_error", "timeout_error", "api_error", "overloaded_error", "conflict_error"),
        *("rate_limit_exceeded", "server_error", "vector_store_timeout"),
    }
