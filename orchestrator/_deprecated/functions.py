"""Functions that now do more, or less, than they did."""

from orchestrator.agents.provider import Provider
from orchestrator.checkout import Checkout
from orchestrator.config.schema import Config
from orchestrator.launch import backends
from orchestrator.launch.secret_check import check_for_secrets
from orchestrator.launch.settings import checked_endpoints
from orchestrator.project import Project
from orchestrator.sandbox.contract import ManagedBackend


def checked_providers(config: Config) -> tuple[dict[str, Provider], Config]:
    endpoints, config = checked_endpoints(config)
    return {role: choices[0].provider for role, choices in endpoints.items()}, config


def backend_for(
    kind: str, project: Project, checkout: Checkout, config: Config, has_clis: bool = True
) -> ManagedBackend:
    check_for_secrets(config, {})
    return backends.backend_for(kind, project, checkout, config, has_clis)
