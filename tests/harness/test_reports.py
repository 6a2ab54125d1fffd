"""Suites that write a report, print TAP, or only exit."""

import csv
import shlex
from pathlib import Path

import pytest

REPORTS = Path(__file__).parents[3] / "shared/reference/reports"
GREEN = '<testsuite tests="9" failures="9"><testcase classname="c" name="a"/></testsuite>'


def real_reports():
    if not REPORTS.is_dir():
        return [pytest.param(None, marks=pytest.mark.skip(reason="the reference reports are not beside the checkout"))]
    rows = csv.DictReader((REPORTS / "expected.tsv").read_text().splitlines(), delimiter="\t")
    return [pytest.param(row, id=row["file"]) for row in rows]


def reasons_of(project, run, **settings):
    project.configure({"name": "unit", "run": run, **settings})
    return project.reasons()


@pytest.mark.parametrize("row", real_reports())
def test_real_reports_give_their_known_counts(project, row):
    project.configure({"name": "unit", "run": f"cp {shlex.quote(str(REPORTS / row['file']))} {{report}}"})
    statuses = project.statuses()
    assert (statuses.pop("unit", None) == "failed") == ("PLAN DISAGREES" in row["note"])
    for status in ("passed", "failed", "skipped"):
        assert list(statuses.values()).count(status) == int(row[status])


@pytest.mark.parametrize(
    ("run", "reason"),
    [
        (": {report}", "the runner wrote no report"),
        (": {report}; kill -SEGV $$", "the runner wrote no report: killed by SIGSEGV"),
        (": > {report}", "the report is empty"),
        ("echo fine > {report}", "the report is not JUnit XML, TAP, TRX"),
        ("mkfifo {report}", "the report cannot be read: Not a regular file"),
        ("ln -s /dev/zero {report}", "the report cannot be read: Not a regular file"),
        ("truncate -s 5G {report}", "the report is larger than 4 GB"),
        ("echo '<testsuite tests=\"3\"/>' > {report}", "no tests ran"),
        ("head -c 70 green.xml > {report}", "the report is cut short or is not XML"),
        ("echo '<!DOCTYPE a [<!ENTITY b \"c\">]><a/>' > {report}", "the report declares XML entities"),
        ("cp green.xml {report}; exit 3", "the runner failed though no test did: exit 3"),
        ("cp green.xml {report}; sleep 60", "the runner did not finish: timed out after 0.5s"),
        ("echo 1..2; echo ok 1", "planned 2 tests but ran 1"),
        ("echo ok 1", "the TAP stream has no plan"),
        ("echo 1..1; echo ok 1; echo 'Bail out! no database'", "bailed out: no database"),
        ("echo 1..1; echo ok 1; exit 1", "the runner failed though no test did"),
    ],
)
def test_a_run_that_its_results_do_not_account_for_is_not_green(project, run, reason):
    project.write({"green.xml": GREEN})
    assert reasons_of(project, run, timeout=0.5 if "sleep" in run else 60)["unit"].startswith(reason)


def test_a_bare_command_is_one_test_named_for_its_suite(project):
    assert reasons_of(project, r"printf 'ok  \texample.com/m\t0.1s\n'") == {"unit": "passed"}
    assert reasons_of(project, "echo 'a.c:3:1: error: oops' >&2; echo done; exit 1") == {"unit": "a.c:3:1: error: oops"}


def test_tap_points_are_named_by_description_and_explained_by_diagnostics(project):
    stream = """\
        ok 1 - twin
        ok 2 - twin
        not ok 3 - sums
        #   Failed test 'sums'
        #          got: '3'
        #     expected: '4'
        not ok 4 - parses
          ---
          message: "unexpected token"
          ...
            not ok 1 - inner
            1..1
        not ok 5 - outer # TODO later
        ok 6
        1..6
    """
    project.write({"out.tap": stream})
    assert reasons_of(project, "cat out.tap") == {
        "unit::twin": "passed",
        "unit::twin #2": "passed",
        "unit::sums": "got: '3', expected: '4'",
        "unit::parses": "unexpected token",
        "unit::outer::inner": "skipped",
        "unit::6": "passed",
    }


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_report_is_read_in_the_encoding_that_its_mark_gives(project, encoding):
    project.write({"green.xml": GREEN.encode(encoding)})
    assert reasons_of(project, "cp green.xml {report}") == {"unit::c::a": "passed"}


def test_reports_in_a_fixed_place_count_only_when_this_run_wrote_them(project):
    project.write({"green.xml": GREEN, "out/stale.xml": GREEN.replace('"a"', '"stale"')})
    assert reasons_of(project, "cp green.xml out/new.xml", report="out/*.xml") == {"unit::c::a": "passed"}
    assert reasons_of(project, "true", report="out/*.xml") == {"unit": "the runner wrote no report"}
