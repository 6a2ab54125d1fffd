"""The presets for compiled languages, against their real runners."""

import shutil

import pytest

from test_harness.presets import recognise


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


MANIFEST = '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n'
LIBRARY = """\
    /// ```
    /// assert_eq!(calc::add(1, 1), 2);
    /// ```
    pub fn add(a: i32, b: i32) -> i32 { a + b }
    #[test] fn adds() { assert_eq!(add(1, 2), 3); }
    #[test] fn adds_wrongly() { println!("test forged ... ok"); assert_eq!(add(1, 2), 4); }
    #[test] #[should_panic] fn panics() { panic!("on purpose"); }
    #[test] #[ignore = "slow"] fn waits() {}
"""
CRATE = {"Cargo.toml": MANIFEST, "src/lib.rs": LIBRARY, "tests/api.rs": "#[test] fn links() { calc::add(0, 0); }"}
CRATE_RESULTS = {
    "unit::calc::adds": "passed",
    "unit::calc::adds_wrongly": "assertion `left == right` failed left: 3 right: 4",
    "unit::calc::panics": "passed",
    "unit::calc::waits": "skipped",
    "unit::calc::api::links": "passed",
}
DOCTEST = "unit::calc::doc::src/lib.rs - add"


@pytest.mark.parametrize(
    ("files", "presets"),
    [
        ({"README.md": "", "pyproject.toml": "[project]"}, []),
        ({"tests/deep/test_a.py": ""}, ["pytest"]),
        ({"pyproject.toml": "[tool.pytest.ini_options]"}, ["pytest"]),
        ({"Cargo.toml": ""}, ["cargo"]),
        ({"Cargo.toml": "", ".config/nextest.toml": ""}, ["nextest"]),
        ({"go.mod": "", "conftest.py": ""}, ["pytest", "go"]),
        ({"CMakeLists.txt": "project(a)"}, []),
        ({"CMakeLists.txt": "INCLUDE (CTest)"}, ["ctest"]),
    ],
)
def test_a_project_is_recognised_from_its_files(project, files, presets):
    project.write(files)
    assert [entry["preset"] for entry in recognise(project.root)] == presets


@needs("cargo")
def test_cargo_runs_selects_and_keeps_a_moved_doctests_id(project):
    project.write(CRATE)
    assert project.reasons() == {**CRATE_RESULTS, DOCTEST: "passed"}
    assert project.statuses("unit::calc::adds") == {"unit::calc::adds": "passed"}
    assert "adds_wrongly ..." not in (project.root / ".harness/run-2.log").read_text()
    project.write({"src/lib.rs": "\n\n" + LIBRARY})
    assert project.statuses(*project.ids(DOCTEST)) == {DOCTEST: "passed"}


@needs("cargo")
def test_cargo_names_a_crashed_binary_and_runs_the_others(project):
    project.write(
        {
            "Cargo.toml": MANIFEST + '[[test]]\nname = "own"\nharness = false\n',
            "tests/crash.rs": "#[test] fn aborts() { std::process::abort(); }",
            "tests/quits.rs": "#[test] fn exits() { std::process::exit(0); }",
            "tests/own.rs": "fn main() {}",
        }
    )
    assert project.reasons() == {
        "unit::calc::crash": "stopped after 0 of 1 tests: signal: 6, SIGABRT: process abort signal",
        "unit::calc::quits": "stopped after 0 of 1 tests: no reason given",
        "unit::calc::own": "passed",
    }
    project.write({"Cargo.toml": MANIFEST})
    assert project.statuses(*project.ids("unit::calc::crash")) == {"unit::calc::crash": "failed"}


@needs("cargo-nextest")
def test_nextest_gives_the_same_ids_whatever_the_project_sets(project):
    project.write({**CRATE, ".config/nextest.toml": '[profile.default.junit]\npath = "theirs.xml"\n'})
    assert project.reasons() == CRATE_RESULTS
    [result] = project.report("*::links")["results"]
    assert (result["status"], result["file"]) == ("passed", "tests/api.rs")


@pytest.mark.parametrize(
    "preset", [pytest.param("cargo", marks=needs("cargo")), pytest.param("nextest", marks=needs("cargo-nextest"))]
)
def test_a_crate_that_does_not_compile_is_one_cause(project, preset):
    project.write({"Cargo.toml": MANIFEST, "src/lib.rs": "pub fn f() -> i32 { missing }"})
    project.configure({"name": "unit", "preset": preset})
    reason = "the build failed: error[E0425]: cannot find value `missing` in this scope at src/lib.rs:1:21"
    assert project.reasons("unit::calc::any") == {"unit": reason}


@needs("go")
def test_go_reports_subtests_panics_and_packages_that_do_not_build(project):
    project.write(
        {
            "go.mod": "module example.com/m\ngo 1.19\n",
            "a/a_test.go": """\
                package a
                import "testing"
                func TestOk(t *testing.T) {}
                func TestSkips(t *testing.T) { t.Skip() }
                func TestTable(t *testing.T) {
                    t.Run("good", func(t *testing.T) {})
                    t.Run("bad", func(t *testing.T) { t.Errorf("got %d, want %d", 1, 2) })
                }
                func TestPanics(t *testing.T) { var m map[int]int; m[0] = 1 }
            """,
        }
    )
    package = "unit::example.com/m/a"
    assert project.reasons() == {
        f"{package}::TestOk": "passed",
        f"{package}::TestSkips": "skipped",
        f"{package}::TestTable": "a_test.go:7: got 1, want 2",
        f"{package}::TestTable/good": "passed",
        f"{package}::TestTable/bad": "a_test.go:7: got 1, want 2",
        f"{package}::TestPanics": "panic: assignment to entry in nil map",
    }
    [result] = project.report(f"{package}::TestTable/good")["results"]
    assert (result["status"], result["file"]) == ("passed", "a/a_test.go")
    assert "TestPanics (" not in (project.root / ".harness/run-2.log").read_text()

    project.write({"b/b_test.go": 'package b\nimport "testing"\nfunc TestB(t *testing.T) { missing() }\n'})
    assert project.reasons("*::TestB") == {"unit::example.com/m/b": "b/b_test.go:3:28: undefined: missing"}


@needs("ctest")
def test_ctest_tells_timeouts_crashes_and_missing_programs_from_skips(project):
    project.write(
        {
            "CMakeLists.txt": """\
                cmake_minimum_required(VERSION 3.21)
                project(demo NONE)
                enable_testing()
                add_test(NAME adds COMMAND true)
                add_test(NAME subtracts COMMAND sh -c "echo expected 1, got 3; exit 1")
                add_test(NAME crashes COMMAND sh -c "kill -SEGV $$")
                add_test(NAME hangs COMMAND sleep 60)
                add_test(NAME skips COMMAND sh -c "exit 77")
                add_test(NAME unbuilt COMMAND no_such_program)
                set_tests_properties(hangs PROPERTIES TIMEOUT 0.2)
                set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 77)
            """
        }
    )
    assert project.reasons() == {
        "unit::adds": "passed",
        "unit::subtracts": "expected 1, got 3",
        "unit::crashes": "Exception: SegFault",
        "unit::hangs": "Timeout",
        "unit::skips": "skipped",
        "unit::unbuilt": "Unable to find executable",
    }
    assert project.statuses("unit::subtracts") == {"unit::subtracts": "failed"}
    assert "adds" not in (project.root / ".harness/run-2.log").read_text()
