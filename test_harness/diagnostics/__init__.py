"""Reads what compilers and linters say, and sorts it by file."""
