"""Runs mini-swe-agent's own loop and prompts, with swarm's news after each command and its reminders at the end."""

import sys

import litellm
from minisweagent.agents.default import DefaultAgent
from minisweagent.config import get_config_from_spec
from minisweagent.environments.local import LocalEnvironment
from minisweagent.exceptions import Submitted
from minisweagent.models import get_model
from swarm_drivers import gateway

from orchestrator.inside import turns

COMMAND_SECONDS = 540  # within the default `agent.stall`. Its own 30 would cut off a suite, or `task done`


class Shell(LocalEnvironment):
    def execute(self, action: dict, *args: object, **kwargs: object) -> dict:
        turns.running(action.get("command", ""))
        try:
            result = super().execute(action, *args, **kwargs)
        except Submitted:
            if not (reason := turns.reason_to_go_on()):
                raise
            return {"output": reason, "returncode": 1, "exception_info": ""}
        turns.output(result["output"])
        return result


class Agent(DefaultAgent):
    def execute_actions(self, message: dict) -> list[dict]:
        turns.said(message.get("content") or "")
        added = super().execute_actions(message)
        if news := turns.news():
            added += self.add_messages(self.model.format_message(role="user", content=news))
        return added


def main() -> int:
    litellm.suppress_debug_info = True
    config = get_config_from_spec("mini.yaml")
    config["model"]["model_kwargs"] |= gateway.CALL
    model = get_model(gateway.MODEL, config["model"] | {"cost_tracking": "ignore_errors"})
    shell = Shell(**config["environment"], timeout=COMMAND_SECONDS)
    try:
        status = Agent(model, shell, **config["agent"] | {"cost_limit": 0}).run(sys.stdin.read())["exit_status"]
    except Exception as error:
        return turns.ended(str(error) or repr(error), isinstance(error, litellm.ContextWindowExceededError))
    return turns.ended(None if status == "Submitted" else f"mini-swe-agent stopped: {status}")


sys.exit(main())
