"""Mistral Vibe, over ACP."""

import json

from orchestrator.agents.acp import under_the_client
from orchestrator.agents.cli import Launch
from orchestrator.agents.driven import PythonAgent, python_package


class Vibe(PythonAgent):
    package = python_package("mistral-vibe", "3.0.2")

    def launch(self, gateway: str, token: str) -> Launch:
        address = gateway if self.api == "anthropic" else f"{gateway}/v1"
        provider = {"name": "swarm", "api_base": address, "api_style": self.api, "api_key_env_var": "SWARM_TOKEN"}
        model: dict[str, object] = {"name": self.model, "provider": "swarm", "alias": "swarm"}
        if not self.model.startswith(("mistral", "devstral", "codestral", "magistral")):
            model["temperature"] = 1  # reasoning models refuse its default
        settings = {
            "providers": [provider],
            "models": {"swarm": model},
            "api_timeout": 2_000_000,  # the gateway holds calls until a limit resets, and has its own clock
            "api_retry_max_elapsed_time": 15,
            "session_logging": {"generate_titles": False},  # each would cost a model call
            # With these off it calls nothing but the gateway.
            "enable_telemetry": False,
            "enable_update_checks": False,
            "enable_auto_update": False,
            "enable_connectors": False,
            "experiments": {"enable": False},
            "disabled_tools": ["web_search", "ask_user_question"],
        }
        environment = {f"VIBE_{key.upper()}": json.dumps(value) for key, value in settings.items()}
        environment |= self.environment(gateway, token) | {"VIBE_ACTIVE_MODEL": "swarm"}
        command = f"exec {self.python} -c 'from vibe.acp.entrypoint import main; main()'"
        return under_the_client(Launch(command, environment))
