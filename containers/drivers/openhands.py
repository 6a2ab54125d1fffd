"""Starts OpenHands as an ACP agent. In that mode it takes its model only from its saved settings."""

import sys

from openhands.sdk import LLM
from openhands.sdk.context import agent_context
from openhands_cli.entrypoint import main
from openhands_cli.stores import AgentStore
from openhands_cli.utils import get_default_cli_agent
from swarm_drivers import gateway

llm = LLM(
    model=gateway.MODEL,
    base_url=gateway.ADDRESS,
    api_key=gateway.TOKEN,
    timeout=gateway.TIMEOUT,
    max_output_tokens=gateway.CALL.get("max_tokens"),
    num_retries=3,
    retry_min_wait=1,  # the gateway spaces them out
    retry_max_wait=4,
    usage_id="agent",
)
AgentStore().save(get_default_cli_agent(llm))

# It has no setting against cloning its public skills from GitHub.
_load_skills = agent_context.load_available_skills
agent_context.load_available_skills = lambda *args, **kwargs: _load_skills(*args, **kwargs | {"include_public": False})

sys.argv = ["openhands", "acp", "--always-approve"]
main()
