"""`swarm doctor --live`: one smallest real call for each role and fallback."""

import asyncio

from orchestrator.config.schema import Config
from orchestrator.doctor.findings import Findings
from orchestrator.door import outbound
from orchestrator.door.gateway.live_check import LiveResult, call_once
from orchestrator.launch.settings import checked_endpoints


def call_each_model(config: Config, findings: Findings) -> list[LiveResult]:
    results = []
    outbound.check_proxy_and_certificates()
    for role, endpoints in checked_endpoints(config)[0].items():
        for place, endpoint in enumerate(endpoints):
            who = f"{role}'s fallback" if place else role
            if endpoint.provider.is_subscription:
                findings.add("note", "model", f"{who}: not tried. A subscription answers only Claude Code's own calls")
                continue
            results.append(result := asyncio.run(call_once(endpoint, config.agent_of(role), config)))
            if result.problem:
                findings.add("note" if result.is_passing else "FAIL", "model", f"{who}: {result.problem}")
            elif not result.usage.total:
                findings.add("note", "model", f"{who}: {result.model} reports no usage, so spend will be estimated")
            else:
                cost = "at no known price" if result.usd is None else exact_cost(result.usd)
                findings.add("ok", "model", f"{who}: {result.model} answered. {result.usage.total} tokens, {cost}")
            if not endpoint.model:
                findings.add("note", "model", f"{who} has no `model`, and the agent's own choice may be another")
    return results


def exact_cost(usd: float) -> str:
    return f"${usd:.6f}"
