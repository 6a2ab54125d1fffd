"""Writes values as JSON."""

import json

from wisp.errors import WispError
from wisp.hints import Value
from wisp.values import type_name


def to_json(value: Value) -> str:
    try:
        return json.dumps(value, separators=(",", ":"), ensure_ascii=False, allow_nan=False, default=refuse)
    except ValueError:
        raise WispError("cannot write an endless value as JSON") from None


def refuse(value: Value) -> None:
    raise WispError(f"cannot write {type_name(value)} as JSON")
