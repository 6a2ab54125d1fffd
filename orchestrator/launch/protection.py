"""Which files a project's settings keep agents from changing."""

from collections.abc import Sequence

from orchestrator.config.hidden import HiddenFile
from orchestrator.config.load import CONFIG_FILE
from orchestrator.config.schema import Config
from orchestrator.errors import SetupError
from orchestrator.rules.paths import NEVER_OPENED, OBEYED, Protection


def protection_for(config: Config, hidden: Sequence[HiddenFile]) -> Protection:
    prompts, dockerfile = (role.prompt for role in config.team.values()), config.sandbox.dockerfile
    always = filter(None, (*NEVER_OPENED, config.prompt, config.tasks, config.spec, *prompts))
    built = [dockerfile.path] if dockerfile else []  # a path, and no pattern
    obeyed = [*OBEYED, *built]
    lifted = {name.strip("/") for name in config.unprotected}
    if unknown := lifted - set(obeyed):
        raise SetupError(f"{CONFIG_FILE}: unprotected: {min(unknown)} is not one of {', '.join(obeyed)}.")
    sealed, built = ([name for name in names if name not in lifted] for names in (OBEYED, built))
    return Protection((*always, *built), config.protected, [file.path for file in hidden], sealed)
