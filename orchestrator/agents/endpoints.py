"""An endpoint is a model at a provider. Each role has a first choice, and may have fallbacks."""

from dataclasses import dataclass

from orchestrator.agents.clouds import CLOUDS, cloud_provider_for
from orchestrator.agents.provider import Provider, key_variable, provider_for
from orchestrator.config.schema import Agent, Api


@dataclass(frozen=True)
class Endpoint:
    """Providers set their rate limits for each model and key, so this is what a limit applies to."""

    provider: Provider
    model: str | None  # None leaves the choice to the agent

    @property
    def name(self) -> str:
        """For people and for the journal."""
        provider = self.provider
        model = f"{self.model} at " if self.model else ""
        return model + provider.address + (f" (${provider.key_env})" if provider.key_env else "")


def endpoints_of(agent: Agent, api: Api) -> tuple[Endpoint, ...]:
    """In the order in which they are used."""
    return tuple(
        Endpoint((cloud_provider_for if choice.cloud else provider_for)(choice, api), choice.model)
        for choice in agent.choices
    )


def secret_variables(agent: Agent, api: Api) -> set[str]:
    """Those that may hold the agent's keys, whether or not they are set."""
    keys = {choice.key_env or key_variable(api) for choice in agent.choices}
    return keys.union(*(CLOUDS[choice.cloud].secret_variables for choice in agent.choices if choice.cloud))
