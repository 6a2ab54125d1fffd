"""The real `claude` and `codex` against scripted stand-ins that behave as real providers do."""

import json

import pytest

from orchestrator.journal import events as ev
from tests.conftest import installed, require
from tests.support.billing_standin import BillingStandIn
from tests.support.night import run_a_night
from tests.support.standin import KEY
from tests.support.team import WORK, verified


@pytest.mark.thorough
def test_a_night_from_an_unedited_init_is_achieved_with_no_session_lost(team, cli):
    require("docker")
    night = run_a_night(team, cli, tasks=4, minute=15, quota_seconds=5)

    assert (night.goal, night.lost, night.sessions) == ("achieved", [], 9)
    assert night.metered == pytest.approx(night.billed, rel=0.02)
    assert night.largest_context > 140_000 and night.at_the_fallback and night.back_at_the_first


@pytest.mark.thorough
def test_a_reply_that_a_lowered_limit_cuts_short_is_asked_for_again(team, cli):
    team.environment["DUMMY_KEY"] = KEY
    with BillingStandIn() as provider:
        provider.commands, provider.output = ["sleep 3", WORK], lambda: 300 if provider.cut_short else 120_000
        model = {"claude": "claude-sonnet-5-5", "codex": "gpt-6.1-sol"}[cli]
        agent = {"cli": cli, "model": model, "base_url": provider.url, "key_env": "DUMMY_KEY"}
        team.configure(None, require("bubblewrap"), verified(*"abcd"), agent=agent, agents=4, budget={"usd": 3})
        team.swarm("run")

    assert provider.cut_short == 1 and [end.outcome for end in team.events(ev.SessionEnded)] == ["finished"] * 4


def with_a_sub_agent(team, standin, key_env, model):
    """Returns the requests of the main conversation, and those of its sub-agent."""

    def is_the_sub_agents(body):
        return "Look around" in json.dumps(json.loads(body)["messages"][0])

    delegate = ("Agent", {"description": "Look", "prompt": "Look around", "subagent_type": "Explore", "model": "haiku"})
    standin.choose = lambda body: [] if is_the_sub_agents(body) else [delegate, WORK]
    team.environment[key_env] = KEY
    agent = {"cli": installed("claude"), "model": model, "base_url": standin.url, "key_env": key_env}
    prices = {"another-makers": {"input": 1, "output": 1, "cache_read": 0}}
    team.configure(None, require("bubblewrap"), verified("a"), agent=agent, prices=prices).swarm("run")
    bodies = [body for _, _, body in standin.requests]
    return [body for body in bodies if not is_the_sub_agents(body)], list(filter(is_the_sub_agents, bodies))


def test_with_another_makers_model_sub_agents_ask_for_that_one(team, standin):
    main, (sub_agents,) = with_a_sub_agent(team, standin, "DUMMY_KEY", "another-makers")

    assert json.loads(sub_agents)["model"] == "another-makers" and '"ttl":"1h"' not in main[0]


def test_under_a_subscription_the_conversation_is_cached_for_an_hour(team, standin):
    main, (sub_agents,) = with_a_sub_agent(team, standin, "CLAUDE_CODE_OAUTH_TOKEN", "claude-sonnet-5-5")

    assert all('"ttl":"1h"' in body for body in main) and "haiku" in json.loads(sub_agents)["model"]
    assert "extended-cache-ttl" in standin.requests[0][1]["anthropic-beta"]
