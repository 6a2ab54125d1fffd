"""Folders of cases. The program under test is `sh`, so each case says what it does."""

import json
import signal
import subprocess

import psutil
import pytest

from test_harness.process import cpu_share


def configure(project, files, **settings):
    project.write(files)
    project.configure({"name": "programs", "cases": "*.sh", "run": "sh {case}", **settings})


def survivors(project):
    pids = [int(pid) for pid in (project.root / "pids").read_text().split()]
    _, alive = psutil.wait_procs([process for process in psutil.process_iter() if process.pid in pids], timeout=0)
    return [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]


def test_output_is_compared_with_a_sibling_file_however_it_was_saved(project):
    files = dict.fromkeys(("windows.sh", "wrong.sh", "short.sh", "spaced.sh", "lost.sh"), "echo a; echo b")
    files |= {
        "windows.out": b"\xef\xbb\xbfa\r\nb",
        "wrong.out": "a\nc\n",
        "short.out": "a\nb\nc",
        "spaced.out": "a \nb",
    }
    configure(project, files, expect="{dir}/{stem}.out")
    assert project.reasons() == {
        "windows.sh": "passed",
        "wrong.sh": "line 2: expected 'c', got 'b'",
        "short.sh": "line 3: expected 'c', got the end of the output",
        "spaced.sh": "line 1: expected 'a ', got 'a'",
        "lost.sh": "its expected output is missing: ./lost.out",
    }


def test_an_expected_output_in_another_encoding_is_named_as_the_cause(project):
    files = dict.fromkeys(("wide.sh", "legacy.sh"), "echo café")
    files |= {"wide.out": "café\r\n".encode("utf-16"), "legacy.out": "café\n".encode("cp1252")}
    configure(project, files, expect="{stem}.out")
    assert [reason.partition(";")[0] for reason in project.reasons().values()] == 2 * [
        "the expected output is not UTF-8"
    ]


def test_comments_in_utf_16_are_not_taken_for_no_expectation(project):
    configure(project, {"a.sh": "# expect: 1\n".encode("utf-16")}, run=": {case}", expect={"comment": "# expect:"})
    assert project.reasons() == {"a.sh": "its comments are in UTF-16; save the case as UTF-8"}


def test_a_table_may_spell_paths_as_windows_and_macos_do(project):
    table = json.dumps({"t\\a.sh": "1", "\xe9.sh": "2", "u\u0308.sh": "3"}).encode("utf-16")
    files = {"t/a.sh": "echo 1", "t/e\u0301.sh": "echo 2", "t/\xfc.sh": "echo 3", "table.json": table}
    configure(project, files, cases="t/*.sh", expect={"table": "table.json"})
    assert list(project.statuses().values()) == 3 * ["passed"]


@pytest.mark.parametrize(
    ("table", "cause"), [("[" * 10**5, "nests too deeply"), ('{"a": "1", "a": "2"}', "twice")], ids=["deep", "twice"]
)
def test_a_bad_table_fails_its_suite_with_the_cause(project, table, cause):
    configure(project, {"a.sh": "", "table.json": table}, expect={"table": "table.json"})
    assert cause in project.reasons()["programs"]


def test_json_is_compared_down_to_its_limit_and_expected_output_up_to_its(project):
    files = {f"{n}.{end}": "[" * n + "]" * n for n in (500, 501) for end in ("sh", "out")}
    configure(project, files | {"large.sh": ""}, run="cat {case}", expect="{stem}.out", compare="json")
    with (project.root / "large.out").open("wb") as file:
        file.truncate((64 << 20) + 1)
    assert project.reasons() == {
        "500.sh": "passed",
        "501.sh": "its expected output is not JSON: it nests too deeply: more than 500 levels. Flatten it.",
        "large.sh": "cannot read large.out: Larger than 64 MB",
    }


def test_lines_that_look_alike_are_spelled_out(project):
    configure(project, {"a.sh": "echo \xe9", "a.out": "e\u0301"}, expect="a.out")
    assert project.reasons() == {"a.sh": r"line 1: expected 'e\u0301', got '\xe9'"}
    configure(project, {"a.sh": """echo '"\xe9"'""", "a.out": '"e\u0301"'}, expect="a.out", compare="json")
    assert project.reasons() == {"a.sh": r"at '$': expected 'e\u0301', got '\xe9'"}


def test_expected_output_comes_from_comments(project):
    files = {"good.sh": "echo 1 # expect: 1\necho 2 # expect: 2", "bad.sh": "echo 1 # expect: 3", "loud.sh": "echo 1"}
    configure(project, files, expect={"comment": "# expect:"})
    assert project.statuses() == {"good.sh": "passed", "bad.sh": "failed", "loud.sh": "failed"}


def test_expected_output_and_exit_come_from_a_table(project):
    table = {"a.sh": "1\n", "b": {"return_code": 3}, "c.sh": {"stdout": "", "exit": 4}}
    files = {"a.sh": "echo 1", "b.sh": "exit 3", "c.sh": "exit 5", "d.sh": "", "table.json": json.dumps(table)}
    configure(project, files, expect={"table": "table.json"})
    assert project.reasons() == {
        "a.sh": "passed",
        "b.sh": "passed",
        "c.sh": "exit 5, expected 4",
        "d.sh": "it has no entry in table.json",
    }


def test_an_oracle_is_asked_once_for_each_version_of_a_case(project):
    files = {"same.sh": "echo 1; exit 3", "differs.sh": "echo ${WHO:-candidate}"}
    configure(project, files, expect={"oracle": "printf . >> asked; WHO=oracle sh {case}"})
    expected = {"same.sh": "passed", "differs.sh": "line 1: expected 'oracle', got 'candidate'"}
    assert project.reasons() == project.reasons() == expected
    project.write({"differs.sh": "echo mended"})
    assert project.statuses()["differs.sh"] == "passed"
    assert (project.root / "asked").read_text() == "..."


def test_a_missing_oracle_does_not_agree_with_a_missing_candidate(project):
    configure(project, {"a.sh": "no_such_program"}, expect={"oracle": "sh {case}"})
    assert project.reasons()["a.sh"].startswith("the oracle failed")


def test_a_crash_or_a_timeout_is_never_a_correct_rejection(project):
    files = {
        "bad-rejected.sh": "exit 1",
        "bad-accepted.sh": "",
        "bad-crashes.sh": "kill -SEGV $$",
        "bad-hangs.sh": "sleep 60",
        "bad-unbuilt.sh": "exit 127",
        "high-exits.sh": "exit 139",
        "high-crashes.sh": "kill -SEGV $$",
    }
    configure(project, files, run="sh {case} && true", exit={"bad-*": "nonzero", "high-*": 139}, timeout=1)
    assert project.reasons() == {
        "bad-rejected.sh": "passed",
        "bad-accepted.sh": "accepted, but should have been rejected",
        "bad-crashes.sh": "killed by SIGSEGV",
        "bad-hangs.sh": "timed out after 1s",
        "bad-unbuilt.sh": "exit 127",
        "high-exits.sh": "passed",
        "high-crashes.sh": "killed by SIGSEGV",
    }


@pytest.mark.parametrize(
    ("compare", "right", "wrong", "reason"),
    [
        ("json", '{ "b": 2, "a": [1.0] }', '{"a": [true], "b": 2}', "at '$.a[0]': expected 1, got true"),
        ("bytes", '{"a":[1],"b":2}', '{"a":[1],"b":2}\n', "byte 15: expected b'', got b'\\n'"),
        ("diff -iq {expected} {actual}", '{"A":[1],"B":2}', "{}", "differs: Files expected and actual differ"),
    ],
)
def test_other_comparisons_with_the_case_on_standard_input(project, compare, right, wrong, reason):
    files = {"right.sh": right, "wrong.sh": wrong, "expected": '{"a":[1],"b":2}'}
    configure(project, files, run="cat", stdin=True, expect="expected", compare=compare)
    assert project.reasons() == {"right.sh": "passed", "wrong.sh": reason}


@pytest.mark.parametrize("run", ["cat {case}", 'cat "{case}"', "cat '{case}'", 'echo "$(cat {case})"'])
def test_file_names_stay_data(project, run):
    names = ["a b", "$(touch ran)", "`touch ran`", "it's", 'say "x"', "-n", "new\nline", "*", "{tmp}", "é", "\udcff"]
    configure(project, {f"{name}.sh": "ok" for name in [*names, "expected"]}, run=run, expect="expected.sh")
    assert project.statuses() == {f"{name}.sh": "passed" for name in [*names, "expected"]}
    assert not (project.root / "ran").exists()


def test_a_plain_command_behaves_as_it_would_under_the_shell(project):
    configure(project, {"a.sh": "", "no-shebang": 'test "$PWD/$1" = "$(pwd -P)/a.sh"'}, run="./no-shebang {case}")
    assert "Permission denied" in project.reasons()["a.sh"]
    (project.root / "no-shebang").chmod(0o755)
    assert project.statuses() == {"a.sh": "passed"}


def test_the_build_runs_once_and_its_failure_is_one_cause(project):
    build = "printf . >> built; test ! -e broken || { echo 'cc.c:1:2: error: no' >&2; exit 1; }"
    configure(project, {"a.sh": "", "b.sh": "", "skip.sh": "exit 1"}, build=build, exclude="skip*")
    assert project.statuses() == {"a.sh": "passed", "b.sh": "passed"}
    assert (project.root / "built").read_text() == "."
    project.write({"broken": ""})
    assert project.reasons("a.sh") == {"programs": "the build failed: cc.c:1:2: error: no"}


def test_cases_run_side_by_side_each_in_its_own_tmp(project):
    meet = "touch $0.here; until [ -e {other}.here ]; do sleep 0.01; done"
    files = {"a.sh": meet.format(other="b.sh"), "b.sh": meet.format(other="a.sh")}
    configure(project, files, run="mkdir {tmp}/mine && sh {case}", jobs=2)
    assert project.statuses() == {"a.sh": "passed", "b.sh": "passed"}


def test_a_timeout_ends_processes_that_left_the_group_the_parent_or_the_environment(project):
    escapes = """\
        sleep 60 & echo $! >> pids
        (setsid sleep 60 >/dev/null 2>&1 & echo $! >> pids)
        env -i setsid sleep 60 & echo $! >> pids
        wait
    """
    configure(project, {"a.sh": escapes}, timeout=1)
    assert project.reasons() == {"a.sh": "timed out after 1s"}
    assert len((project.root / "pids").read_text().split()) == 3
    assert survivors(project) == []


def test_a_child_that_holds_the_output_open_does_not_hold_up_the_verdict(project):
    configure(project, {"a.sh": "setsid sleep 600 & echo $! > pids"}, timeout=600)
    assert project.statuses() == {"a.sh": "passed"}
    assert survivors(project) == []


def test_ending_harness_ends_its_cases(project):
    configure(project, {"a.sh": "echo $$ > pids; echo > started; exec sleep 600"})
    subprocess.run(["mkfifo", project.root / "started"], check=True)
    harness = subprocess.Popen(project.command, cwd=project.root, env=project.env)
    (project.root / "started").read_text()
    harness.terminate()
    assert harness.wait() == 128 + signal.SIGTERM
    assert survivors(project) == []


def test_a_flood_is_counted_and_not_kept(project):
    configure(project, {"a.sh": "yes | head -c 50000000", "a.sh.out": "y\n"}, expect="{case}.out")
    assert project.reasons() == {"a.sh": "printed 50000000 bytes, expected 2"}
    assert (project.root / ".harness/run-1.log").stat().st_size < 100_000
    assert len(project.run("show", "a.sh").stdout.encode()) < 4100


def test_a_file_that_two_suites_share_is_qualified_in_the_later(project):
    project.write({"a.sh": "", "b.sh": ""})
    suites = [{"name": name, "cases": cases, "run": "sh {case}"} for name, cases in [("one", "a.sh"), ("two", "*.sh")]]
    project.configure(*suites)
    assert list(project.statuses()) == ["a.sh", "b.sh", "two::a.sh"]
    assert list(project.statuses("two")) == ["b.sh", "two::a.sh"]


def test_a_glob_that_finds_nothing_is_not_green(project):
    configure(project, {})
    assert project.reasons() == {"programs": "no file matches *.sh"}


def test_the_cpu_share_follows_the_cgroups_quota(tmp_path):
    unlimited = cpu_share(tmp_path)
    for quota, share in [("max 100000", unlimited), ("50000 100000", 1), ("99900000 100000", unlimited)]:
        (tmp_path / "cpu.max").write_text(quota)
        assert cpu_share(tmp_path) == share
