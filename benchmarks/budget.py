"""Sixteen agents with 150,000-token contexts spend a $50 budget. The provider is a scripted stand-in, with no model."""

import argparse
import asyncio
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import mean
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).parents[1]))

from orchestrator.agents.models import DEFAULT_MODELS
from orchestrator.journal import events as ev
from orchestrator.rules.budget import CallEstimate
from tests.support.billing_standin import BillingStandIn
from tests.support.lone_door import lone_door
from tests.support.long_contexts import converse
from tests.support.night import script
from tests.support.standin import KEY
from tests.support.team import Team, verified

AGENTS, BUDGET = 16, 50
FASTER = 10  # than a real provider and real tools
MODELS = [("anthropic", "claude-sonnet-5-5"), ("openai", "gpt-6.1-sol"), ("openai", "gpt-5.5")]


def provider() -> BillingStandIn:
    """Replies have a median of 600 tokens, and one in a hundred has over 10,000. They come at 80 tokens a second."""
    server, chance = BillingStandIn(), random.Random(1)
    server.output = lambda: 1 + int(chance.lognormvariate(6.4, 1.2))
    server.seconds = lambda tokens: (3 + tokens / 80) / FASTER
    return server


async def scripted(api: str, model: str) -> str:
    with provider() as server:
        async with lone_door(server, api, agent={"cli": "claude", "model": model}, budget={"usd": BUDGET}) as door:
            tokens, began = [door.session() for _ in range(AGENTS)], time.monotonic()
            work = asyncio.gather(*(converse(door, token, api, model, 3 / FASTER) for token in tokens))
            waiting, reached = [], None
            while not work.done():
                await asyncio.sleep(0.05)
                waiting += [len(door.gateway.held) / AGENTS] if door.state.spending.usd < 0.9 * BUDGET else []
                reached = reached or (door.state.spending.usd >= 0.9 * BUDGET and time.monotonic() - began)
    told, cuts = min(agent.spent_when_told for agent in work.result()), sum(a.saw_a_cut for a in work.result())
    when = f"{reached * FASTER / 60:.0f} min" if reached else "never"
    return f"{when} | {mean(waiting):.0%} | ${told:.2f} | {server.cut_short} | {cuts}"


def real(cli: str) -> str:
    with provider() as server, tempfile.TemporaryDirectory() as folder:
        server.choose = lambda body: script(body)[:-1] + ["true"] * 200
        team = Team(Path(folder))
        team.environment["DUMMY_KEY"] = KEY
        agent = {"cli": cli, "model": DEFAULT_MODELS[cli], "base_url": server.url, "key_env": "DUMMY_KEY"}
        tasks = verified(*(f"t{number}" for number in range(AGENTS)))
        team.configure(None, "bubblewrap", tasks, agent=agent, agents=AGENTS, budget={"usd": BUDGET})
        team.swarm("run", status=3)
        spent = 0.0
        for _, event in team.timed_events():
            if isinstance(event, ev.BudgetSpent | ev.SessionEnded):
                break
            spent += event.usd if isinstance(event, ev.Spent) else 0
        outcomes = dict(Counter(str(end.outcome) for end in team.events(ev.SessionEnded)))
        return f"${spent:.2f} | ${team.state.spending.usd:.2f} | ${server.bill:.2f} | {server.cut_short} | {outcomes}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cli", choices=list(DEFAULT_MODELS), help="Run this real CLI, not scripted agents.")
    if cli := parser.parse_args().cli:
        print("| CLI | Spent before any stopped | Metered | Billed | Replies cut | Outcomes |")
        print(f"| {cli} | {real(cli)} |")
        return
    print("| Model | Reserves | To 90% | Time waiting | Told to wrap up at | Replies cut | Agents that saw one |")
    for api, model in MODELS:
        print(f"| {model} | A fair part | {asyncio.run(scripted(api, model))} |", flush=True)
        with patch.object(CallEstimate, "preferred_output", property(lambda ask: ask.output)):
            print(f"| {model} | All that it asks | {asyncio.run(scripted(api, model))} |", flush=True)


if __name__ == "__main__":
    main()
