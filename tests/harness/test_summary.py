"""What harness says: reasons, causes, totals and detail."""

import subprocess
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from test_harness.causes import group, signature
from test_harness.progress import Progress
from test_harness.reasons import telling_line
from test_harness.results import Result, Status
from test_harness.summary import error_lines

SUITE = {"name": "programs", "cases": "*.sh", "run": "sh {case}"}


@pytest.mark.parametrize(
    ("output", "line"),
    [
        (
            "a.c:1:1: warning: unused\na.c:2:5: error: expected ';'\na.c:3:1: error: more",
            "a.c:2:5: error: expected ';'",
        ),
        ("a.c:(.text+0x5): undefined reference to `f'\ncollect2: error: ld returned 1", "undefined reference to `f'"),
        ('Traceback (most recent call last):\n  File "a.py", line 1\n    f()\nlang.Oops: bad\n', "lang.Oops: bad"),
        ("thread 'main' panicked at src/a.rs:1:1:\nnot yet implemented\nnote: run with", "not yet implemented"),
        ("a: a.c:4: main: Assertion `x' failed.\nAborted", "a: a.c:4: main: Assertion `x' failed."),
        ("starting\n\x1b[31merror\x1b[0m: no input\nmake: *** [all] Error 1", "error: no input"),
        ("\n----\nthe only words\n", "the only words"),
    ],
)
def test_the_reason_is_the_line_an_engineer_would_pick(output, line):
    assert telling_line(output) == line


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("assert 3 == 4", "assert -1.5 == 12"),
        ("assert [1, 2] == [3]", "assert [] == [1, 2, 3, 4]"),
        ("KeyError: 'a'", "KeyError: 'other_key'"),
        ("tests/a.c:1:2: error: \u2018x\u2019 undeclared", "b.c:30:4: error: \u2018count\u2019 undeclared"),
        ("line 1: expected 'a b', got \"it's\"", "line 22: expected '', got 'c d e'"),
        ("undefined variable x", "undefined variable total"),
        ("<Node object at 0x7f3a> has no parse_expr", "<Node object at 0xdead> has no parseTerm"),
    ],
)
def test_failures_that_differ_only_in_names_numbers_and_paths_are_one_cause(one, other):
    assert signature(one) == signature(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("KeyError: 'a'", "ValueError: 'a'"),
        ("json.JSONDecodeError: bad", "yaml.ParserError: bad"),
        ("killed by SIGSEGV", "killed by SIGABRT"),
        ("error: unsupported statement: while", "error: unsupported statement: for"),
        ('on an `Err` value: Parse("unexpected token")', 'on an `Err` value: Parse("missing brace")'),
        ("error: doesn't parse, can't go on", "error: doesn't link, can't go on"),
    ],
)
def test_different_faults_are_different_causes(one, other):
    assert signature(one) != signature(other)


def test_a_cause_keeps_its_id_as_its_tests_are_fixed():
    failures = [Result(f"t{number}", Status.FAILED, reason=f"assert {number} == 0") for number in range(3)]
    assert [cause.id for cause in group(failures)] == [cause.id for cause in group(failures[2:])] == ["85278e51"]


@given(st.lists(st.tuples(st.text(), st.text(st.characters(), max_size=600)), max_size=30), st.integers(0, 2000))
def test_error_lines_keep_to_their_limit_and_steer_no_terminal(failures, limit):
    text = "\n".join(error_lines(failures, limit))
    assert len(text.encode()) <= limit
    assert not any(character < " " or "\x7f" <= character <= "\x9f" for character in text.replace("\n", ""))


def test_hundreds_of_causes_are_named_or_counted_in_under_2000_bytes(project):
    words = [first + second for first in "abcdefghijklmnopqrst" for second in "abcdefghijklmnopqrstuvwxy"]
    points = "".join(f"not ok - {word}{'é' * 200}\n# error: {f'{word} ' * 200}\n" for word in words)
    project.write({"out.tap": f"1..500\n{points}"})
    project.configure({"name": "unit", "run": "cat out.tap"})
    output = project.run().stdout
    *errors, rest, totals = output.splitlines()
    assert len(output.encode()) < 2000
    assert rest == f"… and {500 - len(errors)} more causes ({500 - len(errors)} tests)"
    assert totals.startswith("0 passed, 500 failed")
    shortened = errors[0].removeprefix("ERROR ").partition(": ")[0]
    assert project.run("show", shortened).stdout.startswith("FAILED unit::aa")


def test_regressions_come_first_and_the_totals_count_what_changed(project):
    project.write({"a.sh": "exit 1", "b.sh": "exit 2", "c.sh": "exit 3", "z.sh": ""})
    project.configure(SUITE)
    project.run()
    project.write({"c.sh": "", "z.sh": "echo 'error: new' >&2; exit 1"})
    first, second, totals = project.run().stdout.splitlines()
    assert first == "ERROR z.sh: error: new (newly failing)"
    assert second == "ERROR a.sh: exit 1, expected 0 (2 tests)"
    assert totals.startswith("1 passed, 3 failed, 1 newly passing, 1 newly failing in ")
    assert "error: new" in (project.root / totals.partition("Log: ")[2]).read_text()

    project.configure(SUITE, branch_failing=["a.sh", "z.sh"])
    assert project.report()["newly_failing"] == ["b.sh"]


def test_show_prints_the_command_and_the_diff_even_after_other_runs(project):
    project.write({"a.sh": "echo 1; printf '\\033[2J2\\n'", "b.sh": "echo 1; echo 3", "expected": "1\n3\n"})
    project.configure({**SUITE, "expect": "expected"})
    project.run()
    project.run("b.sh")
    shown = project.run("show", "a.sh").stdout
    assert "$ sh a.sh\n" in shown
    assert shown.endswith(" 1\n-3\n+2\n")
    assert project.run("show", "c.sh").returncode == 2


def test_state_never_dirties_the_tree_and_damaged_state_is_ignored(project):
    project.configure({"name": "unit", "run": "true"})
    (project.root / ".harness").mkdir()
    subprocess.run(["mkfifo", project.root / ".harness/history.json"], check=True)
    assert project.statuses() == {"unit": "passed"}
    project.write({".harness/history.json": '{"version": 1, "suites": [3]}'})
    assert project.statuses() == {"unit": "passed"}
    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=project.root) == b""


def test_the_time_left_comes_from_history_or_else_from_the_pace():
    assert Progress(100.5).line(time.monotonic() + 30) == "30.0s in, about 1m10s left"
    progress = Progress(None)
    assert progress.line(time.monotonic() + 30).endswith("time left unknown")
    progress.expect(4)
    progress.advance()
    assert progress.line(time.monotonic() + 30).endswith("about 1m30s left")
