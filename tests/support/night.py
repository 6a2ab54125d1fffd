"""A whole run from an unedited `swarm init`, with a real agent CLI, against two billing stand-ins for a provider.

The agents' contexts grow to about 150,000 tokens under a limit for each minute. Then the quota runs out and resets.
Then it runs out again, the user adds a fallback, and the team moves there and back.
"""

import json
import time
from dataclasses import dataclass

from orchestrator.journal import events as ev
from tests.support.billing_standin import BillingStandIn
from tests.support.standin import KEY
from tests.support.team import WORK, verified

READS = 22  # of 27 kB each


@dataclass(frozen=True)
class Night:
    goal: str
    sessions: int
    lost: list
    metered: float
    billed: float
    largest_context: int
    refused: int
    longest_wait: float
    at_the_fallback: int
    back_at_the_first: int


def script(body):
    if "You check work" in body or "You decide whether" in body:
        return ["task verdict PASS -m Read"]
    return [f"seq {10_000 * step} 999999 | sed s/^/$SWARM_TASK/ | head -c 27000" for step in range(READS)] + [WORK]


def run_a_night(team, cli, tasks, minute, quota_seconds):
    def until(condition):
        while not condition():
            assert team.process.poll() is None, team.output + team.logs()[-3000:]
            time.sleep(0.1)

    with BillingStandIn() as first, BillingStandIn() as second:
        first.choose = second.choose = script
        first.tokens_a_minute, first.minute = 2_000_000, minute
        team.environment |= {"ANTHROPIC_API_KEY": KEY, "OPENAI_API_KEY": KEY, "SECOND_KEY": "the-second-dummy-key"}
        team.swarm("init", "--agent", cli)
        settings = team.root / "swarm.yaml"
        settings.write_text(settings.read_text().replace("  cli:", f"  base_url: {first.url}\n  cli:"))
        team.commit({"feature_list.json": json.dumps(verified(*(f"t{number}" for number in range(tasks))))})
        team.swarm("goal", "Every task has its file")
        team.start()

        until(lambda: first.refused and len(first.log) >= 40)
        first.quota_resets = time.time() + quota_seconds
        until(lambda: time.time() > first.quota_resets)
        calls = len(first.log)
        until(lambda: len(first.log) >= calls + 8)

        fallback = f"  fallback: [{{base_url: '{second.url}', key_env: SECOND_KEY}}]\n  cli:"
        settings.write_text(settings.read_text().replace("  cli:", fallback))
        until(lambda: team.events(ev.Reconfigured))
        first.quota_resets, calls = time.time() + 5, len(first.log)
        second.seconds = lambda tokens: 2
        until(lambda: second.log)
        team.process.wait(3600)

        pauses = [event.until - when for when, event in team.timed_events() if isinstance(event, ev.OutageStarted)]
        return Night(
            team.status()["goal"]["state"],
            len(team.state.team.sessions),
            [end for end in team.events(ev.SessionEnded) if end.outcome is not ev.Outcome.FINISHED],
            team.state.spending.usd,
            first.bill + second.bill,
            max(first.largest_context, second.largest_context),
            first.refused,
            max(pauses),
            len(second.log),
            len(first.log) - calls,
        )
