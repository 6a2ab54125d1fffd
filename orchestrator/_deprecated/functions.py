"""Functions that now do more, or less, than they did, or that swarm no longer calls."""

from collections.abc import Collection, Sequence

from orchestrator.agents.provider import Provider
from orchestrator.checkout import Checkout
from orchestrator.config.schema import Config
from orchestrator.inside.workspace import git
from orchestrator.journal.state import State
from orchestrator.launch import backends
from orchestrator.launch.secret_check import check_for_secrets
from orchestrator.launch.settings import checked_endpoints
from orchestrator.project import Project
from orchestrator.rules.affinity import Crowding
from orchestrator.sandbox.contract import ManagedBackend
from orchestrator.tasks import Task


def checked_providers(config: Config) -> tuple[dict[str, Provider], Config]:
    endpoints, config = checked_endpoints(config)
    return {role: choices[0].provider for role, choices in endpoints.items()}, config


def backend_for(
    kind: str, project: Project, checkout: Checkout, config: Config, has_clis: bool = True
) -> ManagedBackend:
    check_for_secrets(config, {})
    return backends.backend_for(kind, project, checkout, config, has_clis)


def least_crowded(state: State, candidates: Sequence[Task], taken: Collection[str] = ()) -> Task:
    return min(candidates, key=Crowding(state, taken).overlap)


def has_changes() -> bool:
    return bool(git("status", "--porcelain", "--", ":(exclude)current_tasks"))
