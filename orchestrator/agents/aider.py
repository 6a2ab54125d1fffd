"""Aider, through its Python API. See `containers/drivers/aider.py`."""

from orchestrator.agents.cli import Launch
from orchestrator.agents.driven import PythonAgent, python_package


class Aider(PythonAgent):
    package = python_package("aider-chat", "0.86.2")

    def launch(self, gateway: str, token: str) -> Launch:
        return Launch(self.driver("aider"), self.environment(gateway, token))
