"""Finding and checking the configuration."""

import sys

import pytest

from test_harness.config import ConfigError, parse_duration, parse_suites

CASES = {"name": "a", "cases": "*.c", "run": "cc {case}"}


@pytest.mark.parametrize(
    ("data", "path", "message"),
    [
        ("pytest", (), "must be a list"),
        (["pytest"], (0,), "must be a mapping"),
        ([{"run": "x"}], (0,), "needs a name"),
        ([{"name": "a"}], (0,), "needs `run:`"),
        ([{"name": "a", "run": True}], (0, "run"), "put it in quotes"),
        ([{"name": "a::b", "run": "x"}], (0, "name"), "keep to letters"),
        ([{"name": "show", "run": "x"}], (0, "name"), "is a command"),
        ([CASES, CASES], (1, "name"), "two suites"),
        ([{**CASES, "expects": "x"}], (0, "expects"), "did you mean 'expect'?"),
        ([{**CASES, "expect": {"orcale": "x"}}], (0, "expect", "orcale"), "did you mean 'oracle'?"),
        ([{**CASES, "exit": {"bad/*": "fail"}}], (0, "exit", "bad/*"), "nonzero"),
        ([{**CASES, "timeout": "soon"}], (0, "timeout"), "such as 30s"),
        ([{**CASES, "run": "cc"}], (0, "run"), "never sees the case"),
        ([{**CASES, "preset": "go"}], (0, "preset"), "does not go with `cases:`"),
        ([{"name": "a", "run": "x", "expect": "y"}], (0, "expect"), "needs `cases:`"),
        ([{"name": "a", "preset": "pytests"}], (0, "preset"), "did you mean 'pytest'?"),
        ([{"name": "a", "split": "*.c", "run": "make"}], (0, "run"), "{candidate}"),
    ],
)
def test_a_fault_is_named_with_its_place_and_remedy(data, path, message):
    with pytest.raises(ConfigError) as raised:
        parse_suites(data)
    assert raised.value.path == path
    assert message in raised.value.message


def test_lengths_of_time():
    assert [parse_duration(text) for text in ("90", "500ms", "1.5 s", "1h30m", "2 Min")] == [90, 0.5, 1.5, 5400, 120]


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS always passes commands as UTF-8")
def test_a_command_that_the_locale_cannot_hold_is_refused_with_the_remedy(project):
    project.configure({"name": "unit", "run": "echo café"})
    project.command[1:1] = ["-X", "utf8=0"]
    done = project.run(LC_ALL="C")
    assert (done.returncode, done.stderr) == (2, "harness: '\\xe9' cannot be written in ascii; set PYTHONUTF8=1\n")


@pytest.mark.parametrize("name", ["परीक्षण", "ทดสอบที่", "cafe\u0301"])
def test_a_suite_may_be_named_in_any_script(name):
    assert parse_suites([{"name": name, "run": "x"}])[0].name == name


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_swarm_yaml_is_found_from_below_and_only_its_tests_matter(project, encoding):
    text = "agent: {cli: claude}\r\ntests:\r\n  - name: unit\r\n    run: test -e swarm.yaml\r\n"
    project.write({"swarm.yaml": text.encode(encoding), "src/a.c": ""})
    assert project.statuses(folder="src") == {"unit": "passed"}


@pytest.mark.parametrize(
    ("files", "arguments", "message"),
    [
        ({}, [], "found no tests"),
        ({"swarm.yaml": "tests:\n\t- a"}, [], "swarm.yaml:2: "),
        ({"swarm.yaml": "tests: [{name: a, rn: b}]"}, [], "tests[0].rn: unknown key 'rn'; did you mean 'run'?"),
        ({}, ["--config", "missing.json"], "missing.json: No such file"),
        ({"go.mod": "", "ids": "{}"}, ["--ids", "ids"], "must be a list of strings"),
        ({}, ["--fast", "200"], "not a percentage"),
        ({}, ["--agent", "0"], "count from 1"),
        ({}, ["split"], "no such split suite"),
    ],
)
def test_a_bad_call_exits_2_without_a_traceback(project, files, arguments, message):
    project.write(files)
    done = project.run(*arguments)
    assert done.returncode == 2
    assert message in done.stderr
    assert "Traceback" not in done.stderr
