"""What the gateway knows of each endpoint that the team uses."""

from dataclasses import dataclass, field

from orchestrator.agents.provider import Provider
from orchestrator.door.gateway.prices import Prices
from orchestrator.rules.provider_faults import FaultCause, ProviderFault


@dataclass
class Account:
    provider: Provider
    prices: Prices
    strikes: int = 0  # pauses since one of its calls last went well
    has_heard: bool = False
    answered: set[str] = field(default_factory=set)  # models
    name: str = ""  # of the endpoint
    model: str | None = None  # that the user configured for it
    replies: int = 0
    unusable: str | None = None  # why no call to it can succeed until the user acts

    def without_key(self, text: str) -> str:
        return self.provider.blanked(text.encode(errors="replace")).decode()

    def is_untried(self, model: str, configured: str | None) -> bool:
        """Only a role's own model can stop the run by being unknown, and only until it has answered."""
        return model == configured and model not in self.answered if configured else not self.answered

    def explain(self, fault: ProviderFault, model: str) -> str:
        """The provider's own words, and what the user can do about them."""
        payer, address = self.provider.payer, self.provider.address
        remedies = {
            FaultCause.BAD_KEY: f"Check {payer}, and that it may use {model}",
            FaultCause.EMPTY_ACCOUNT: f"Check {payer}: its account is out of credit or over its spending limit",
            FaultCause.UNKNOWN_MODEL: f"{address} does not know the model {model}. Set `model` to one that it serves",
            FaultCause.WRONG_ADDRESS: f"{address} has no such route or model. Check `base_url`, and the model {model}",
            FaultCause.OVER_THE_RATE_LIMIT: f"One call is over the rate limit on {model}. Have it raised",
            None: f"Check {address}",
        }
        return f"{fault.summary.rstrip('.')}. {remedies.get(fault.cause, remedies[None])}."
