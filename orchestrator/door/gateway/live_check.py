"""The smallest real call to an endpoint, for `swarm doctor --live`."""

import json
from dataclasses import dataclass

from orchestrator.agents.endpoints import Endpoint
from orchestrator.agents.models import DEFAULT_MODELS
from orchestrator.config.schema import Agent, Api, Config
from orchestrator.door.gateway.account import Account
from orchestrator.door.gateway.call import ModelCall
from orchestrator.door.gateway.exchange import Exchange, new_client
from orchestrator.door.gateway.gemini_call import GeminiCall
from orchestrator.door.gateway.meter import Usage
from orchestrator.door.gateway.prices import Prices

PATIENCE = 120  # seconds. A local server may have to load its model

_HELLO = [{"role": "user", "content": "Say hi."}]
_SMALLEST: dict[str, dict[str, object]] = {  # OpenAI refuses a limit under 16
    "v1/messages": {"messages": _HELLO, "max_tokens": 1},
    "v1/responses": {"input": _HELLO, "max_output_tokens": 16, "store": False},
    "v1/chat/completions": {"messages": _HELLO, "max_completion_tokens": 16},
}


@dataclass(frozen=True)
class LiveResult:
    model: str
    usage: Usage  # empty if the provider reported none
    usd: float | None  # None if the model has no price
    problem: str | None
    is_passing: bool = False  # so that a run would wait, and not stop


async def call_once(endpoint: Endpoint, agent: Agent, config: Config) -> LiveResult:
    """On the route that the agent would use. Without a `model`, it tries the one that `swarm init` writes."""
    provider, is_anthropic = endpoint.provider, endpoint.provider.api == "anthropic"
    model = endpoint.model or DEFAULT_MODELS["claude" if is_anthropic else "codex"]
    call = _smallest_call(provider.api, agent, model)
    account = Account(provider, Prices(provider.api, config.prices, provider), model=model)
    async with new_client() as client:
        exchange = Exchange(client, account, call, call.max_output)
        await exchange.send(None, PATIENCE)
    usage, fault = exchange.meter.usage() if exchange.meter else Usage(), exchange.fault
    usd = account.prices.cost(model, usage)
    if fault is None:
        return LiveResult(model, usage, usd, None)
    return LiveResult(model, usage, usd, account.explain(fault, model), fault.is_passing and account.has_heard)


def _smallest_call(api: Api, agent: Agent, model: str) -> ModelCall:
    if api == "gemini":
        body = {"contents": [{"parts": [{"text": "Say hi."}]}], "generationConfig": {"maxOutputTokens": 16}}
        return GeminiCall(f"v1beta/models/{model}:streamGenerateContent", json.dumps(body).encode())
    route = "v1/messages" if api == "anthropic" else "v1/responses" if agent.cli == "codex" else "v1/chat/completions"
    return ModelCall(route, json.dumps({"model": model, "stream": True} | _SMALLEST[route]).encode())
