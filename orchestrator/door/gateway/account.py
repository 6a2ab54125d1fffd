"""What the gateway knows of each provider that the team uses."""

from dataclasses import dataclass, field

from orchestrator.agents.provider import Provider
from orchestrator.door.gateway.prices import Prices


@dataclass
class Account:
    provider: Provider
    prices: Prices
    strikes: int = 0  # pauses since one of its calls last went well
    has_heard: bool = False
    answered: set[str] = field(default_factory=set)  # models

    def without_key(self, text: str) -> str:
        return self.provider.blanked(text.encode(errors="replace")).decode()

    def is_untried(self, model: str, configured: str | None) -> bool:
        """Only a role's own model can stop the run by being unknown, and only until it has answered."""
        return model == configured and model not in self.answered if configured else not self.answered
