"""Finds each role's prompt: the user's file, or the one that ships with swarm."""

from collections.abc import Callable

from orchestrator.config.load import CONFIG_FILE
from orchestrator.config.schema import Config
from orchestrator.errors import SetupError
from orchestrator.roles import STRONGER, WORKER
from orchestrator.shipped import shipped

MAX_PROMPT_BYTES = 2 * 1024**2


def read_prompts(config: Config, content: Callable[[str], bytes | None]) -> dict[str, str]:
    prompts = {}
    for name, role in config.team.items():
        is_worker = name in (WORKER, STRONGER) or (name in config.roles and config.roles[name].agents > 0)
        path = role.prompt or (config.prompt if is_worker else None)
        if (found := content(path) if path else None) is None:
            if role.prompt or (is_worker and path != Config.model_fields["prompt"].default):
                raise SetupError(f"{CONFIG_FILE}: prompt: there is no file {path}. Check the path.")
            found = shipped(path or f"prompts/{name}.md").read_bytes()
        if len(found) > MAX_PROMPT_BYTES:
            raise SetupError(f"{path} is larger than 2 MB. Move the detail into files that it points to.")
        try:
            prompts[name] = found.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise SetupError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    return prompts
