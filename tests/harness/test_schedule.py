"""Shards, order and streaming, against the real runners."""

import json

import pytest

from tests.harness.test_presets import CRATE, needs

GO = 'package m\nimport "testing"\n' + "".join(
    f'func Test{name}(t *testing.T) {{ t.Run("sub", func(t *testing.T) {{}}) }}\n' for name in "ABCDE"
)
CMAKE = "cmake_minimum_required(VERSION 3.21)\nproject(p NONE)\nenable_testing()\n"
CMAKE += "".join(f"add_test(NAME t{number} COMMAND true)\n" for number in range(6))
PYTHON = {f"tests/test_{number}.py": "def test_b(): pass\ndef test_a(): pass\n" for number in range(6)}


@pytest.mark.parametrize(
    ("suite", "files"),
    [
        ({"cases": "c/*", "run": "sh {case}"}, {f"c/{number}": "true" for number in range(6)}),
        ({"preset": "pytest"}, PYTHON),
        ({"preset": "pytest", "run": f"pytest {' '.join(PYTHON)}"}, PYTHON),
        pytest.param({"preset": "go"}, {"go.mod": "module m\n", "a_test.go": GO, "b/b_test.go": GO}, marks=needs("go")),
        pytest.param({"preset": "cargo"}, CRATE, marks=needs("cargo")),
        pytest.param({"preset": "nextest"}, CRATE, marks=needs("cargo-nextest")),
        pytest.param({"preset": "ctest"}, {"CMakeLists.txt": CMAKE}, marks=needs("ctest")),
    ],
)
def test_each_test_is_in_one_shard_under_its_usual_id(project, suite, files):
    project.write(files)
    project.configure({"name": "unit"} | suite)
    whole, shards = project.reasons(), [project.reasons("--shard", f"{number}/2") for number in (1, 2)]

    assert all(shards) and not shards[0].keys() & shards[1].keys() and shards[0] | shards[1] == whole


def test_an_empty_shard_is_no_failure_and_a_bad_one_is_refused(project):
    project.write({"test_a.py": "def test_a(): pass"})

    assert sorted(len(project.statuses("--shard", f"{number}/2")) for number in (1, 2)) == [0, 1]
    assert "count from 1" in project.run("--shard", "0/2").stderr
    assert "drop --shard" in project.run("--shard", "1/2", "test_a.py").stderr


def test_a_suite_that_goes_first_keeps_its_ids(project):
    project.write(PYTHON)
    project.configure({"name": "one", "preset": "pytest"}, {"name": "two", "preset": "pytest"})
    whole, stream = project.statuses(), project.root / "stream"

    assert project.statuses("--first", project.ids("two::tests/test_4.py::test_a")[1], "--stream", stream) == whole
    told = [json.loads(line) for line in stream.read_text().splitlines()]
    assert told[0]["suite"] == "two" and told[0]["id"].endswith("tests/test_4.py::test_b")
    assert {result["id"] for result in told} == whole.keys()


def test_a_timeout_tells_a_busy_loop_from_a_wait_and_both_are_one_cause(project):
    project.write({"c/busy": "while :; do :; done", "c/idle": "sleep 60"})
    project.configure({"name": "c", "cases": "c/*", "run": "sh {case}", "timeout": "2s"})
    report = project.report()

    busy, idle = (float(result["usage"].partition("s of CPU time, load ")[0]) for result in report["results"])
    assert busy > idle == 0
    assert [(cause["reason"], len(cause["tests"])) for cause in report["causes"]] == [("timed out after 2s", 2)]
