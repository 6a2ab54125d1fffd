"""Streaming readers of the reports that test runners write."""

MAX_TESTS = 2_000_000
MAX_DEPTH = 100
FORMATS = "JUnit XML, TAP, TRX, NUnit, xUnit.net or CTRF"
