"""Reads CTRF, the Common Test Report Format, which is JSON."""

from collections.abc import Iterator

from test_harness.output import EXCERPT_BYTES, clip
from test_harness.reports import FORMATS
from test_harness.reports.junit import Namer, reason_of, seconds_in
from test_harness.results import Case, Result, Status, SuiteFailure

_STATUSES = {
    "passed": Status.PASSED,
    "failed": Status.FAILED,
    **dict.fromkeys(("skipped", "pending", "other"), Status.SKIPPED),
}


def read_ctrf(report: object, namer: Namer) -> Iterator[Result]:
    results = report.get("results") if isinstance(report, dict) else None
    if not isinstance(results, dict) or not isinstance(tests := results.get("tests"), list):
        raise SuiteFailure(f"the report is JSON with no list at results.tests; write {FORMATS}")
    for number, test in enumerate(tests, start=1):
        if not isinstance(test, dict) or not isinstance(test.get("name"), str):
            raise SuiteFailure(f"test {number} of the CTRF report has no name")
        if (status := _STATUSES.get(str(test.get("status")).lower())) is None:
            raise SuiteFailure(f"test {number} of the CTRF report needs a status of {', '.join(_STATUSES)}")
        yield _result(test, status, namer)


def _result(test: dict[str, object], status: Status, namer: Namer) -> Result:
    def text(key: str, separator: str = "\n") -> str:
        value = test.get(key) or ""
        return separator.join(map(str, value)) if isinstance(value, list) else str(value)

    case = Case("", text("suite", "::"), text("name"), text("filePath") or None, host=text("browser"), is_final=True)
    name, file = namer(case)
    result = Result(name, status, seconds_in(text("duration")) / 1000, file=file, case=case._replace(file=file))
    if status is not Status.FAILED:
        return result
    message, trace, output = (clip(text(key), EXCERPT_BYTES) for key in ("message", "trace", "stderr"))
    detail = "\n".join(filter(None, ("" if message in trace else message, trace, output)))
    return result._replace(reason=reason_of(message, trace, output), detail=detail)
