"""GitHub, GitLab and Gitea behind one Protocol. Each client library is an extra, imported only when it is used."""

import os
from importlib import import_module

from orchestrator.cluster_env import unset
from orchestrator.config.forge import ForgeSettings
from orchestrator.errors import SetupError
from orchestrator.forge.inert_text import inert
from orchestrator.forge.protocol import Comment, Feedback, Forge, ForgeError, GitRemote, Issue, PullRequest

__all__ = ["Comment", "Feedback", "Forge", "ForgeError", "GitRemote", "Issue", "PullRequest", "inert", "open_forge"]

_CLASSES = {"github": "GitHubForge", "gitlab": "GitLabForge", "gitea": "GiteaForge"}


def open_forge(settings: ForgeSettings) -> Forge:
    """Sends no request."""
    kind, variable = settings.kind, settings.token_env
    try:
        module = import_module(f"{__name__}.{kind}")
    except ImportError:
        remedy = f"Install it with `pip install '.[{kind}]'` in swarm's checkout."
        raise SetupError(f"`forge.kind: {kind}` needs a client library. {remedy}") from None
    if not (token := os.environ.get(variable, "").strip()):
        raise SetupError(unset(variable, f"Export a token for {settings.url}/{settings.repo} there."))
    if not all("!" <= character <= "~" for character in token):
        raise SetupError(f"${variable} holds a space, a line break or a character that no token has. Export it again.")
    forge: Forge = getattr(module, _CLASSES[kind])(settings, token)
    return forge
