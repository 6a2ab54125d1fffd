"""A project for a real agent CLI, against the scripted stand-in."""

from orchestrator.agents.models import DEFAULT_MODELS
from tests.support.standin import KEY
from tests.support.team import CHECKS

GREET = "echo hello > greeting && git add -A && git commit -qm Greet && task done"


MODELS = DEFAULT_MODELS


def configure(team, standin, cli, kind, stall="10m", mcp=(), **settings):
    team.environment |= {"DUMMY_KEY": KEY, "ANTHROPIC_API_KEY": "another-key", "OPENAI_API_KEY": "another-key"}
    agent = {"cli": cli, "model": MODELS[cli], "base_url": standin.url, "key_env": "DUMMY_KEY", "stall": stall}
    agent["mcp"] = list(mcp)
    tasks = [{"id": "greet", "description": "Write a greeting", "verify": "grep hello greeting"}]
    return team.configure(None, kind, tasks, {"checks/a.sh": "true\n"}, agent=agent, tests=[CHECKS], **settings)
