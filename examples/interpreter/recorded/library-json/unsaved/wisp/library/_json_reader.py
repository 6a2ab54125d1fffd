"""Reads values from JSON."""

import json

from wisp.errors import WispError
from wisp.hints import Value


def from_json(text: str) -> Value:
    try:
        return json.loads(text)
    except ValueError:
        raise WispError("invalid JSON") from None
