"""OpenHands, over ACP. See `containers/drivers/openhands.py`."""

from orchestrator.agents.acp import under_the_client
from orchestrator.agents.cli import Launch
from orchestrator.agents.driven import PythonAgent, python_package


class OpenHands(PythonAgent):
    package = python_package("openhands", "1.16.0")

    def launch(self, gateway: str, token: str) -> Launch:
        quiet = {"OPENHANDS_SUPPRESS_BANNER": "1"}
        return under_the_client(Launch(self.driver("openhands"), self.environment(gateway, token) | quiet))
