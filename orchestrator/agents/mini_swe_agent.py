"""mini-swe-agent, through its Python API. See `containers/drivers/mini.py`."""

from orchestrator.agents.cli import Launch
from orchestrator.agents.driven import PythonAgent, python_package


class MiniSweAgent(PythonAgent):
    package = python_package("mini-swe-agent", "2.4.6")

    def launch(self, gateway: str, token: str) -> Launch:
        settings = {"MSWEA_SILENT_STARTUP": "1", "MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT": "3"}
        return Launch(self.driver("mini"), self.environment(gateway, token) | settings)
