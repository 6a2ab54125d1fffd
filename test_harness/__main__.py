"""Lets `python -m test_harness` stand in for the `harness` command."""

from test_harness.cli import main

main()
