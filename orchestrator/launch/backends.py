"""Gets the sandbox back end ready, with the image and the agent CLIs that the settings call for."""

from orchestrator.agents import cli_for
from orchestrator.agents.cli import Package
from orchestrator.agents.install import installed
from orchestrator.checkout import Checkout
from orchestrator.config.schema import Config
from orchestrator.project import Project
from orchestrator.sandbox.choose import open_backend, open_cluster
from orchestrator.sandbox.contract import ManagedBackend
from orchestrator.sandbox.dockerfile import build_base
from orchestrator.sandbox.image import Clis
from orchestrator.terminal import Say, say


def packages_of(config: Config) -> set[Package]:
    return {package for role in config.team if (package := cli_for(config.agent_of(role)).package)}


def backend_for(
    kind: str, project: Project, checkout: Checkout, config: Config, has_clis: bool = True, say: Say = say
) -> ManagedBackend:
    """It may build an image, so the settings must have passed `check_for_secrets`."""
    if kind == "kubernetes":
        return open_cluster(project, config.sandbox, [package.installed_name for package in packages_of(config)], say)
    sandbox = config.sandbox.model_copy(update={"image": base_image(checkout, config, say)})
    return open_backend(kind, project, sandbox, clis_of(config, say) if has_clis else lambda machine: (), say)


def clis_of(config: Config, say: Say = say) -> Clis:
    return lambda machine: sorted(installed(package, say, machine) for package in packages_of(config))


def base_image(checkout: Checkout, config: Config, say: Say = say) -> str | None:
    if not config.sandbox.dockerfile:
        return config.sandbox.image
    with checkout.exported() as files:
        return build_base(config.sandbox.dockerfile, checkout.root, files, Project.at(checkout.root).path_id, say)
