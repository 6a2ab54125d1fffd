"""Wisp, a small scripting language. SPEC.md defines it."""
