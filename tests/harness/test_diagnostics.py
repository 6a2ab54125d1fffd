"""Diagnostics as tests, against the real tools."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from test_harness.diagnostics.imports import depths
from tests.conftest import unavailable

PYTHON = {
    "pkg/__init__.py": "",
    "pkg/clean.py": "def one() -> int:\n    return 1\n",
    "pkg/a b é.py": "import os\nimport sys  # INTERNAL ERROR\n\n\ndef f(x): ...\ndef g(x): ...\n",
}
C = {
    "src/clean.c": "int one(void) { return 1; }\n",
    "src/a.c": '#include "a.h"\nint f(void) { int unused; return g(1, 2); }\n',
    "src/a.h": "int g(int);\n",
    "src/Makefile": "all: a.o clean.o\nCFLAGS = -Wall\n",
}
RUST = {
    "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/lib.rs": "pub mod a;\n",
    "src/a.rs": "pub fn f() -> i32 { return 1; }\npub fn g(v: &Vec<i32>) -> i32 { v[0] }\n",
}
GO = {
    "go.mod": "module example.com/m\n\ngo 1.19\n",
    "clean/clean.go": "package clean\n",
    "a/a.go": "package a\n\nfunc F(x int) int {\n\tx = x\n\treturn x\n\treturn 1\n}\n",
}
TYPESCRIPT = {
    "tsconfig.json": '{"compilerOptions": {"strict": true, "noEmit": true, "lib": ["es5"], "types": []}}',
    "src/clean.ts": "export const one = 1;\n",
    "src/a.ts": "export function f(x, y) {\n  return 1;\n}\n",
}
JAVASCRIPT = {
    ".eslintrc.json": '{"root": true, "rules": {"no-unused-vars": "warn", "no-undef": "error"}}',
    "src/clean.js": "// nothing\n",
    "src/a.js": "var unused = missing;\n",
}
RUFF = "ruff check --isolated --no-cache --select F"


def need(command):
    program = command.removeprefix("cd src && ").split()[0]
    if not shutil.which(program) and not Path(sys.executable).with_name(program).exists():
        (pytest.skip if program == "eslint" else unavailable)(f"{program} is not installed")


def checked(project, command, glob, **keys):
    need(command)
    project.configure({"name": "lint", "run": command, "diagnostics": glob, **keys})
    return counts(project)


def counts(project):
    """Each file's count of diagnostics, and any other failure's reason."""
    results = project.report()["results"]
    assert all((r["status"] == "passed") == (r.get("check", {}).get("diagnostics") == []) for r in results)
    return {
        r["id"].removeprefix("lint::"): len(r["check"]["diagnostics"]) if "check" in r else r["reason"] for r in results
    }


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.thorough, id=values[1])


@pytest.mark.parametrize(
    ("files", "command", "glob", "faulty"),
    [
        (PYTHON, RUFF, "pkg/**/*.py", "pkg/a b é.py"),
        (PYTHON, f"{RUFF} --output-format concise --exit-zero", "pkg/**/*.py", "pkg/a b é.py"),
        (PYTHON, f"{RUFF} --output-format sarif", "pkg/**/*.py", "pkg/a b é.py"),
        (PYTHON, f"{RUFF} --output-format sarif -o {{report}}", "pkg/**/*.py", "pkg/a b é.py"),
        slow(PYTHON, "mypy --strict --pretty --show-column-numbers --show-error-end pkg", "pkg/*.py", "pkg/a b é.py"),
        (C, "gcc -Wall -fsyntax-only -fdiagnostics-color=always src/*.c", "src/*.[ch]", "src/a.c"),
        (C, "make -C src", "src/*.[ch]", "src/a.c"),
        (C, "cd src && make", "src/*.[ch]", "src/a.c"),
        slow(RUST, "cargo clippy --all-targets --message-format=json", "src/*.rs", "src/a.rs"),
        slow(RUST, "cargo clippy", "src/*.rs", "src/a.rs"),
        slow(GO, "go vet ./...", "**/*.go", "a/a.go"),
        slow(TYPESCRIPT, "tsc", "src/*.ts", "src/a.ts"),
        slow(TYPESCRIPT, "tsc --pretty", "src/*.ts", "src/a.ts"),
        slow(JAVASCRIPT, "eslint src", "src/*.js", "src/a.js"),
    ],
)
def test_each_file_is_a_test(project, files, command, glob, faulty):
    project.write(files)
    project.env["NODE_PATH"] = "/usr/share/nodejs"  # Debian's ESLint, under any Node
    everything = {str(path.relative_to(project.root)): 0 for path in project.root.glob(glob)}
    assert checked(project, command, glob) == everything | {faulty: 2}
    assert counts(project) == everything | {faulty: 2}  # whatever the tool has cached


@pytest.mark.parametrize(
    ("files", "command", "glob", "broken"),
    [
        slow(PYTHON, "mypy --strict pkg", "pkg/*.py", {"pkg/b.py": "def (:\n"}),
        slow(RUST, "cargo clippy --message-format=json", "src/*.rs", {"src/a.rs": "pub fn f() -> i32 { true }\n"}),
        slow(GO, "go vet ./...", "**/*.go", {"a/a.go": "package a\n\nvar x int = missing\n"}),
        slow(TYPESCRIPT, "tsc", "src/*.ts", {"src/b.ts": "export const = ;\n"}),
    ],
)
def test_no_file_is_clean_when_the_tool_stops_early(project, files, command, glob, broken):
    project.write(files | broken)
    found = checked(project, command, glob)
    assert found.pop("lint").startswith("the checker stopped early")
    assert list(found) == list(broken) and all(found.values())


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (f"{RUFF} --no-such-flag", "named no file"),
        (f"{RUFF} --output-format json --exit-zero", "neither SARIF"),
        (f"{RUFF} --output-format sarif | head -c 900", "cut off"),
        ("no-such-checker", "not found"),
        ("echo 'elsewhere.py:1:1: bad'; exit 1", "named no file"),
        ("echo 'pkg/clean.py:1:1: bad'; kill -9 $$", "did not finish"),
        ("echo 'pkg/clean.py:1:1: bad'; exit 3", "stopped early: exit 3"),
        ("echo 'pkg/clean.py:1:1: bad'; python -c 1/0", "stopped early: Traceback"),
        ("echo 'pkg/clean.py:1:1: bad'; echo '/bin/sh:1:1: error: bad'; exit 1", "/sh:1: error"),
        ("true {report}", "wrote no report"),
    ],
)
def test_a_tool_that_crashes_is_not_green(project, command, reason):
    project.write(PYTHON)
    project.configure({"name": "lint", "run": command, "diagnostics": "pkg/*.py"})
    found = counts(project)
    assert reason in found["lint"] and 0 not in found.values()


def test_a_file_beyond_the_glob_fails_unless_it_is_excluded(project):
    project.write(PYTHON | {"scripts/old.py": "import os\n"})
    assert checked(project, RUFF, "pkg/c*.py", exclude="pkg/a*") == {"pkg/clean.py": 0, "scripts/old.py": 1}
    assert checked(project, RUFF, "pkg/c*.py", exclude=["pkg/a*", "scripts"]) == {"pkg/clean.py": 0}


def test_a_mark_survives_shifted_lines_and_a_syntax_error_cuts_its_file_short(project):
    def check():
        return project.report("lint::pkg/a b é.py")["results"][0]["check"]

    project.write(PYTHON)
    checked(project, RUFF, "pkg/*.py")
    before = check()
    project.write({"pkg/a b é.py": "# A comment\n" + PYTHON["pkg/a b é.py"]})
    assert [(d["line"] - 1, d["mark"]) for d in check()["diagnostics"]] == [
        (d["line"], d["mark"]) for d in before["diagnostics"]
    ]
    assert "pkg/a b é.py:3:8: F401 [*] `sys` imported but unused" in project.run("show", "lint::pkg/a b é.py").stdout
    project.write({"pkg/a b é.py": "def (:\n"})
    assert check()["is_cut_short"] and not before["is_cut_short"]


def test_sarif_of_another_shape(project):
    def result(place, **more):
        return {"message": {"text": "bad"}, "locations": [{"physicalLocation": {"artifactLocation": place}}], **more}

    results = [
        result({"uri": "clean.py", "uriBaseId": "SRC"}),
        result({"index": 0}, suppressions=[]),
        result({"uri": "pkg/__init__.py"}, suppressions=[{"kind": "inSource"}]),
        result({"uri": "pkg/__init__.py"}, kind="pass"),
    ]
    run = {
        "originalUriBaseIds": {"SRC": {"uri": f"{(project.root / 'pkg').as_uri()}/"}},
        "artifacts": [{"location": {"uri": "pkg/a%20b%20%C3%A9.py"}}],
        "results": results,
    }
    project.write(PYTHON | {"given": b"\xef\xbb\xbf" + json.dumps({"runs": [run]}, indent=1).encode()})
    found = checked(project, "cp given out.sarif", "pkg/*.py", report="*.sarif")
    assert found == {"pkg/__init__.py": 0, "pkg/clean.py": 1, "pkg/a b é.py": 1}


@pytest.mark.parametrize(
    ("files", "suite", "faulty"),
    [
        (C | {"src/clean.c": "int x = y;\n"}, {"build": "make -C src", "run": "true"}, ["src/a.c", "src/clean.c"]),
        pytest.param(
            RUST | {"src/a.rs": "pub fn f() -> i32 { true }\n"},
            {"preset": "cargo"},
            ["src/a.rs"],
            marks=pytest.mark.thorough,
        ),
        pytest.param(
            GO | {"a/a_test.go": "package a\n\nvar x int = missing\n"},
            {"preset": "go"},
            ["a/a_test.go"],
            marks=pytest.mark.thorough,
        ),
    ],
)
def test_a_failed_build_gives_its_errors_by_file(project, files, suite, faulty):
    need(suite.get("preset", "make"))
    project.write(files)
    project.configure({"name": "unit", **suite})
    report = project.report()
    assert {r["file"]: len(r["check"]["diagnostics"]) for r in report["results"] if "check" in r} == dict.fromkeys(
        faulty, 1
    )
    assert [r.get("is_explained") for r in report["results"] if "check" not in r] == [True]
    assert len(report["causes"]) == len(faulty)


@pytest.mark.parametrize(
    "sources",
    [
        {"src/p/top.py": "from p import mid", "src/p/mid.py": "from .sub import (\n x)", "src/p/sub/__init__.py": ""},
        {"a/top.ts": "import {x} from './b/mid.js'", "a/b/mid.ts": "require('../c')", "a/c/index.ts": ""},
        {"top.c": '#include "inc/mid.h"', "inc/mid.h": "#include <low.h>", "lib/low.h": ""},
        {"src/top.rs": "use crate::mid::Thing;", "src/mid.rs": "use crate::low::{a, b};", "src/low/mod.rs": ""},
        {"top.go": 'import "x.org/m/mid"', "mid/a.go": 'import (\n\tl "x.org/m/p/low"\n)', "p/low/b.go": ""},
    ],
)
def test_files_that_others_import_lie_deeper(sources):
    assert [depths(sources)[path] for path in sources] == [0, 1, 2]


def test_a_cycle_of_imports_still_lies_below_its_importer():
    found = depths({"top.py": "import a", "a.py": "import b", "b.py": "import a"})
    assert found["top.py"] == 0 and found["a.py"] >= 1
