"""An agent CLI. This one is a script that prints JSON events, and calls no model."""

import json

from orchestrator import AgentContext, Launch, Reading

SCRIPT = """
echo '{"say": "Scribbling"}'
printf '%s\\n' "$SCRIBBLE" > "$SWARM_TASK"
if git add . && git commit -qm Scribble && task done; then echo '{"ok": true}'; else echo '{"ok": false}'; fi
"""


class Scribbler:
    api = None  # or "anthropic" or "openai", to be given the gateway
    package = None
    prints_events = True

    def __init__(self, context: AgentContext) -> None:
        self._text = str(context.options.get("text", ""))

    def launch(self, gateway: str, token: str) -> Launch:
        return Launch(SCRIPT, {"SCRIBBLE": self._text})

    def read(self, line: str) -> Reading:
        try:
            event = json.loads(line)
        except ValueError:
            event = None
        match event:
            case {"say": str(text)}:
                return Reading(f"The scribbler says: {text}")
            case {"ok": bool(is_ok)}:
                return Reading("Finished", is_result=True, error=None if is_ok else "its work did not land")
        return Reading(line)
