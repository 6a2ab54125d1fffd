"""Words one test's last result in detail, within a bound."""

from test_harness.history import History
from test_harness.log import read_passage
from test_harness.output import clip, one_line, plain
from test_harness.results import Status, UsageError
from test_harness.selection import matches

DETAIL_BYTES = 3500


def show(pattern: str, history: History) -> str:
    """Of the tests that the pattern names: the one whose id it is, or else the first failure."""
    found = [
        (test, record)
        for name, suite in history.items()
        for test, record in suite.tests.items()
        if any(matches(pattern, known, name) for known in (test, *record.aliases))
    ]
    if not found:
        raise UsageError(f"no recorded test matches {pattern!r}; run it first, or copy its id from an ERROR line")
    test, record = min(found, key=lambda entry: (entry[0] != pattern, entry[1].status is not Status.FAILED))
    lines = [clip(one_line(f"{record.status.name} {test}" + (f": {record.reason}" if record.reason else "")), 450)]
    if record.detail:
        detail = read_passage(record.detail)
        if detail is None:
            lines.append("Its log has been removed since; run the test again for the detail.")
        elif detail.strip():
            gap = f"\n[… more in .harness/run-{record.detail[0]}.log]\n"
            lines.append(clip(plain(detail).strip("\n"), DETAIL_BYTES, gap, tail=DETAIL_BYTES // 2))
    if len(found) > 1 and test != pattern:
        lines.append(f"({len(found) - 1} more match)")
    return "\n".join(lines)
