"""The gateway, as LiteLLM is told of it. The files here run in a sandbox, each on its agent's own Python."""

import os

API = os.environ["SWARM_API"]
MODEL = f"{API}/{os.environ['SWARM_MODEL']}"
ADDRESS = os.environ[f"{API.upper()}_BASE_URL"]
TOKEN = os.environ[f"{API.upper()}_API_KEY"]
TIMEOUT = 2_000_000  # seconds. The gateway holds calls until a limit resets, and has its own clock
MAX_OUTPUT = 32_000  # Anthropic's API needs one, and LiteLLM gives 4,096 to a model that it does not know

CALL = {"api_base": ADDRESS, "api_key": TOKEN, "timeout": TIMEOUT}
CALL |= {"max_tokens": MAX_OUTPUT} if API == "anthropic" else {}
