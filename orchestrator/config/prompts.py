"""Finds each role's prompt: the user's file, or the one that ships with swarm."""

from collections.abc import Callable

from orchestrator.config.load import CONFIG_FILE
from orchestrator.config.prose import read_prose
from orchestrator.config.schema import Config
from orchestrator.errors import SetupError
from orchestrator.roles import STRONGER, WORKER
from orchestrator.shipped import shipped


def read_prompts(config: Config, content: Callable[[str], bytes | None]) -> dict[str, str]:
    prompts = {}
    for name, role in config.team.items():
        is_worker = name in (WORKER, STRONGER) or (name in config.roles and config.roles[name].agents > 0)
        path = role.prompt or (config.prompt if is_worker else None)
        if (found := content(path) if path else None) is None:
            if role.prompt or (is_worker and path != Config.model_fields["prompt"].default):
                raise SetupError(f"{CONFIG_FILE}: prompt: there is no file {path}. Check the path.")
            found = shipped(path or f"prompts/{name.replace(' ', '-')}.md").read_bytes()
        prompts[name] = read_prose(found, path or name, "Move the detail into files that it points to.")
    return prompts
