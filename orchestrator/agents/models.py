"""The models that `swarm init` and the examples use. `make check-models` holds them against the makers' SDKs."""

DEFAULT_MODELS = {"claude": "claude-sonnet-5-5", "codex": "gpt-6.1-sol"}
CHEAP_MODELS = {"claude": "claude-haiku-5-5", "codex": "gpt-6-luna"}
