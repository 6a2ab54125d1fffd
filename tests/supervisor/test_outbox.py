"""How long a push waits for its verdict, with a stand-in for the gate's forecast."""

import asyncio
from types import SimpleNamespace

import pytest

from orchestrator.config.schema import Config
from orchestrator.door.tokens import PushStatus, Verdict
from orchestrator.journal import events as ev
from orchestrator.settings import Settings
from orchestrator.supervisor.outbox import Outbox
from orchestrator.supervisor.push_history import EarlierPush
from tests.support.states import state_after

LANDED = Verdict(PushStatus.ACCEPTED, "Landed")


def answers(seconds, finishes=("a",)):
    """To the same push twice, when the verdict in fact comes as soon as anyone waits."""
    state = state_after(ev.SessionStarted(1, "agent-01", "a", "", ""), ev.Claimed("a", 1, "a.txt", ""))
    gate = SimpleNamespace(forecast=lambda commit: (3, seconds))
    outbox = Outbox(Settings(Config(agent={"cli": "claude"})), state, gate, state.team.sessions[1])

    async def ask():
        push = EarlierPush("c", "c", frozenset(finishes), frozenset(), asyncio.Future())
        asyncio.get_running_loop().call_soon(push.verdict.set_result, LANDED)
        return await outbox.answer(push), await outbox.answer(push)

    return asyncio.run(ask())


def test_a_verdict_that_is_near_is_waited_for():
    assert answers(60) == (LANDED, LANDED)


@pytest.mark.parametrize(("finishes", "advice"), [(("a",), "End the session"), ((), "Go on working")])
def test_one_that_is_far_is_waited_for_only_when_it_is_asked_for_again(finishes, advice):
    first, second = answers(600, finishes)

    assert first.answer is PushStatus.QUEUED and second == LANDED
    assert "place 3" in first.message and "10m00s" in first.message and advice in first.message
