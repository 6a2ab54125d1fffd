"""Test ids for what the gate holds beside the project's suites. With an id, each is ratcheted like any other test."""

VERIFY = "@verify"  # a finished task's command
MEASURE = "@measure"  # a numeric ratchet
DIAGNOSTICS = "@diagnostics"  # that no file of a suite has more than it had
IN_FILE = "@file"  # in place of a pattern that a push retires: the tests of a file that a colleague has changed
HIDDEN = "@hidden"  # a test of a hidden suite


def id_of(kind: str, name: str) -> str:
    return f"{kind}/{name}"


def of_file(suite: str, path: str) -> str:
    """As `harness` names a checked file."""
    return f"{suite}::{path}"


def name_in(test: str) -> str:
    return test.partition("/")[2]


def is_a(kind: str, test: str) -> bool:
    return test.partition("/")[0] == kind


def is_command(test: str) -> bool:
    """These are not counted as tests, and do not hold the goal back by failing."""
    return test.startswith((f"{VERIFY}/", f"{MEASURE}/", f"{DIAGNOSTICS}/"))


def is_reserved(test: str) -> bool:
    return is_command(test) or is_a(HIDDEN, test)
