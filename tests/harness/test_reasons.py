"""A reason is the error, and not the heading above it, wherever a report puts the two."""

import io
from textwrap import indent
from xml.sax.saxutils import escape, quoteattr

import pytest

from test_harness.reports.junit import read_junit
from test_harness.reports.tap import TapReader

PYTHON = 'Traceback (most recent call last):\n  File "a.py", line 9, in f\n    x["due"]\nKeyError: 1\n'
GROUP = """\
  + Exception Group Traceback (most recent call last):
  |   File "a.py", line 1, in <module>
  | ExceptionGroup: two (1 sub-exception)
  +-+---------------- 1 ----------------
    | Traceback (most recent call last):
    |   File "a.py", line 1, in f
    | ValueError: bad
    +------------------------------------
"""
FAILURES = [
    (PYTHON, "KeyError: 1"),
    (f"{PYTHON}\nDuring handling, another occurred:\n\n{PYTHON.replace('KeyError: 1', 'shop.Late')}", "shop.Late"),
    (GROUP, "ValueError: bad"),
    (
        'Exception in thread "main" java.lang.IllegalStateException: shut\n\tat A.f(A.java:1)',
        "java.lang.IllegalStateException: shut",
    ),
    (
        "java.lang.AssertionError: \nExpected: <1>\n  but: was <2>\n\tat A.f(A.java:1)",
        "java.lang.AssertionError: Expected: <1> but: was <2>",
    ),
    ("java.lang.ExceptionInInitializerError\n\tat A.f(A.java:1)\nCaused by: a.Oops: no key\n\tat B", "a.Oops: no key"),
    ("/a/b.js:3\n  x.y\n    ^\n\nTypeError: x is null\n    at f (/a/b.js:3:5)", "TypeError: x is null"),
    (
        "AssertionError [ERR_ASSERTION]: Not equal:\n\n1 !== 0\n\n    at f (b.js:3:5)",
        "AssertionError [ERR_ASSERTION]: Not equal: 1 !== 0",
    ),
    ("thread 'a' panicked at src/a.rs:1:5:\nout of range\nnote: run with", "out of range"),
    ("=== RUN   TestA\n    a_test.go:5: got 1\n--- FAIL: TestA (0.00s)", "a_test.go:5: got 1"),
    ("--- FAIL: TestA\n    a_test.go:4: up\n    a_test.go:5: want 2\n    a_test.go:6: down", "a_test.go:5: want 2"),
    ("--- FAIL: TestA\n    a_test.go:4: starting\n    a_test.go:5: no rows", "a_test.go:5: no rows"),
    ("a.cc:3\nValue of: 1 > 2\n  Actual: false\nExpected: true", "Value of: 1 > 2 Actual: false"),
    ("--- FAIL: TestA (0.00s)\npanic: no map [recovered]\n\ngoroutine 6 [running]:", "panic: no map"),
    (
        "--- FAIL: TestA\n    a_test.go:5: \n    \tError:  \tNot equal: \n    \t \thas 1\n    \t \tnot 2\n",
        "Not equal: has 1 not 2",
    ),
    (
        "  ● cart > shows an error\n\n    expect(received).toBe(expected)\n\n    Expected: 2",
        "expect(received).toBe(expected)",
    ),
    (
        "a.cc:12\nExpected equality of these values:\n  f()\n    Which is: 3\n  4",
        "Expected equality of these values: f() Which is: 3 4",
    ),
]


def junit(message, text):
    report = f'<testcase name="a"><failure message={quoteattr(message)}>{escape(text)}</failure></testcase>'
    return next(read_junit(io.BytesIO(report.encode()), lambda case: (case.name, None))).reason


def tap(diagnostics):
    reader = TapReader()
    for line in f"1..1\nnot ok 1 - a\n{diagnostics}".split("\n"):
        reader.read(line)
    return reader.finish()[0][0].reason


@pytest.mark.parametrize(("text", "reason"), FAILURES)
def test_the_reason_is_the_error(text, reason):
    assert junit("", text) == reason
    assert junit(text, "") == reason
    assert tap(indent(text, "# ", lambda line: True)) == reason
    assert tap(f"  ---\n  error: |-\n{indent(text, '    ')}\n  code: 1\n  ...") == reason


@pytest.mark.parametrize("message", ["Traceback (most recent call last):", "a", "cart.spec.ts:3:5 a", "Failed"])
def test_a_message_that_is_only_a_heading_gives_way_to_the_trace(message):
    assert junit(message, PYTHON) == "KeyError: 1"


@pytest.mark.parametrize("settings", [{"preset": "pytest"}, {"run": "pytest --junitxml=o.xml", "report": "o.xml"}])
def test_pytests_listing_of_the_source_is_no_reason(project, settings):
    project.write({"test_a.py": '"""Adds.\n\n>>> 1 + 1\n3\n"""\ndef test_b(db): pass'})
    project.write({"pytest.ini": "[pytest]\naddopts = --doctest-modules"})
    project.configure({"name": "unit", **settings})
    assert sorted(project.reasons().values()) == ["Expected: 3 Got: 2", "fixture 'db' not found"]
