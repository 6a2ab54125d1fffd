"""The `merge` section of `swarm.yaml`: how the gate resolves conflicts that need no model."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from orchestrator.config import gitignore
from orchestrator.config.values import Section, Text, on_or_off

#: Each brings a lock file up to its manifest, and upgrades nothing that it need not.
USUAL_LOCK_FILES = {
    "Cargo.lock": "cargo update --workspace",
    "uv.lock": "uv lock",
    "go.sum": "go mod tidy",
    "package-lock.json": "npm install --package-lock-only --ignore-scripts",
}

_Pattern = Annotated[Text, AfterValidator(gitignore.checked)]


class MergeSettings(Section):
    drivers: bool = True
    insertions: bool = True
    syntax: bool = True
    regenerate: Annotated[dict[_Pattern, Text] | None, BeforeValidator(on_or_off)] = {}

    def command_for(self, path: str) -> str | None:
        """The one that regenerates this file, if it is generated."""
        commands = [] if self.regenerate is None else [*self.regenerate.items(), *USUAL_LOCK_FILES.items()]
        return next((command for pattern, command in commands if gitignore.matches([pattern], path)), None)
