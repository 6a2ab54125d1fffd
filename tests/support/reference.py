"""Samples of other tools' files, which may lie beside the checkout."""

from pathlib import Path

REFERENCE = Path(__file__).parents[3] / "shared/reference/task-lists"
