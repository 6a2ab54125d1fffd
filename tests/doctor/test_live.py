"""`swarm doctor --live`, against a scripted stand-in that keeps its own bill."""

import pytest

from tests.support.billing_standin import BillingStandIn
from tests.support.standin import KEY


@pytest.fixture
def provider(team):
    team.environment["DUMMY_KEY"] = KEY
    with BillingStandIn() as server:
        yield server


def configure(team, provider, model, **roles):
    agent = {"api": "anthropic", "base_url": provider.url, "key_env": "DUMMY_KEY", "model": model}
    return team.configure("true", agent=agent, tasks=["a"], **roles)


def test_it_makes_one_smallest_call_for_each_role_and_says_what_they_cost(team, provider):
    judge = {"model": "claude-haiku-5-5", "fallback": [{"model": "claude-sonnet-5-5"}]}
    configure(team, provider, "claude-sonnet-5-5", judge=judge)
    assert "nothing was spent" in team.swarm("doctor") and provider.log == []
    output = team.swarm("doctor", "--live")

    assert "worker: claude-sonnet-5-5 answered" in output and "judge: claude-haiku-5-5 answered" in output
    assert f"3 model calls cost ${provider.bill:.6f}" in output and 0 < provider.bill < 0.0001


def test_a_retired_model_is_named_as_that(team, provider):
    output = configure(team, provider, "claude-sonnet-4-5").swarm("doctor", "--live", status=2)
    (line,) = [line for line in output.splitlines() if line.startswith("FAIL")]

    assert "does not know the model claude-sonnet-4-5" in line and "key" not in line
