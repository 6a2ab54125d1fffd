"""A scripted agent with a long conversation, which calls a lone door as a CLI would."""

import asyncio
from dataclasses import dataclass

CONTEXT = 150_000  # tokens


@dataclass
class Conversation:
    turns: int = 0
    saw_a_cut: bool = False
    spent_when_told: float = 0  # to wrap up, or that the budget is spent


async def converse(door, token, api, model, between_calls=0):
    """It reaches its full length in ten turns, and then grows by 500 tokens a turn."""
    session, seen, history = door.tokens.find(token).model_for, Conversation(), []
    while not door.gateway.ledger.wrap_up(session):
        size = 4 * (CONTEXT // 10 if seen.turns < 10 else 500)
        history.append({"role": "user", "content": (f"{token} {seen.turns} " * size)[:size]})
        if api == "anthropic":
            fields = {"messages": history, "max_tokens": 128_000, "cache_control": {"type": "ephemeral"}}
        else:
            fields = {"input": history}
        status, text = await door.call(token, "messages" if api == "anthropic" else "responses", model=model, **fields)
        if status != 200:
            assert "budget spent" in text, text
            break
        seen.turns += 1
        seen.saw_a_cut |= '"max_tokens"' in text or "response.incomplete" in text
        await asyncio.sleep(between_calls)
    seen.spent_when_told = door.state.spending.usd
    return seen
