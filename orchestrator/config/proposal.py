"""The settings that a planner proposes for a new project. They fill in what `swarm.yaml` leaves empty."""

from pydantic import JsonValue

from orchestrator.config.load import SettingsFile
from orchestrator.config.schema import Config
from orchestrator.config.values import Hosts, PathPatterns, Section, Text

PROPOSAL_FILE = "swarm.plan.yaml"


class ProposedSandbox(Section):
    image: Text | None = None
    setup: Text | None = None
    allow: Hosts = ()


class Proposal(Section):
    sandbox: ProposedSandbox = ProposedSandbox()
    tests: tuple[JsonValue, ...] = ()
    protected: PathPatterns = ()
    smoke: Text | None = None

    def beyond(self, config: Config) -> "Proposal":
        """The part that would take effect."""
        sandbox = {key: value for key, value in self.sandbox if value and not getattr(config.sandbox, key)}
        if config.sandbox.dockerfile:
            sandbox.pop("image", None)
        own = {key: value for key, value in self if value and not getattr(config, key)}
        return Proposal.model_construct(None, **own | {"sandbox": ProposedSandbox(**sandbox)})

    def under(self, config: Config) -> Config:
        part = self.beyond(config)
        sandbox = config.sandbox.model_copy(update={key: value for key, value in part.sandbox if value})
        return config.model_copy(update={key: value for key, value in part if value} | {"sandbox": sandbox})


def parse_proposal(content: bytes) -> Proposal:
    file = SettingsFile(PROPOSAL_FILE, content, f"Its keys are {', '.join(Proposal.model_fields)}.")
    proposal = file.read_as(Proposal)
    file.check_suites(["tests"], proposal.tests)
    return proposal
