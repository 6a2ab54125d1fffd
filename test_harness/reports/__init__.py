"""Streaming readers of the reports that test runners write."""
