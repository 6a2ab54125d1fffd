"""Merges waiting pushes, tests the result in a clean sandbox, and lands it or sends it back."""
