"""Reads numbers with units, such as `1h 30m` or `1.5 GiB`."""

import re
from collections.abc import Mapping

SECONDS = {"ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}

_MAX_LENGTH = 100
_PART = re.compile(r"(\d+(?:\.\d+)?)(?![\d.])\s*([a-z]+|$)\s*")


def quantity(text: str, units: Mapping[str, float]) -> float | None:
    """The sum of the parts, or None if this is no such text. The unit `""` allows a bare number at the end."""
    text = text.strip().lower()
    if not 0 < len(text) <= _MAX_LENGTH or _PART.sub("", text):
        return None
    parts = _PART.findall(text)
    if any(unit not in units for _, unit in parts):
        return None
    return sum(float(number) * units[unit] for number, unit in parts)
