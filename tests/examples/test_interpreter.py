"""The bundled example's recordings do what its task list and README say, with no supervisor involved."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

EXAMPLE = Path(__file__).parents[2] / "examples" / "interpreter"
PROJECT = EXAMPLE / "project"
RECORDED = EXAMPLE / "recorded"
TASKS = {task["id"]: task for task in json.loads((PROJECT / "feature_list.json").read_text())}
PROGRAMS = sorted(PROJECT.glob("tests/programs/*.wisp"))
[SUITE] = yaml.safe_load((PROJECT / "swarm.yaml").read_text())["tests"]
RIVALS = ["escape-quote", "escape-whitespace"]

ENVIRONMENT = os.environ | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "GIT_CONFIG_GLOBAL": os.devnull,
}


def git(tree, *arguments, check=True):
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *arguments]
    return subprocess.run(command, cwd=tree, env=ENVIRONMENT, check=check, capture_output=True, text=True).stdout


def programs_of(task):
    return [program for program in PROGRAMS if any(map(program.match, TASKS[task]["tests"]))]


def dependencies_of(task):
    """Direct and indirect, each after its own."""
    found = [earlier for direct in TASKS[task]["depends_on"] for earlier in (*dependencies_of(direct), direct)]
    return list(dict.fromkeys(found))


def chain_length(task):
    return 1 + max(map(chain_length, TASKS[task]["depends_on"]), default=0)


def apply(tree, task, folders=("half", "unsaved", "solution", "fix")):
    for folder in folders:
        if (RECORDED / task / folder).exists():
            shutil.copytree(RECORDED / task / folder, tree, dirs_exist_ok=True)
    if (RECORDED / task / "edit.patch").exists():
        git(tree, "apply", RECORDED / task / "edit.patch")


def passes(tree, program):
    command = SUITE["run"].replace("{case}", '"$0"')
    result = subprocess.run(["sh", "-c", command, program], cwd=tree, env=ENVIRONMENT, capture_output=True, text=True)
    return result.stdout == Path(f"{program}.expected").read_text()


def failures(tree, programs):
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        verdicts = pool.map(lambda program: passes(tree, program), programs)
    return [program.name for program, passed in zip(programs, verdicts, strict=True) if not passed]


@pytest.fixture
def tree(tmp_path):
    git(tmp_path, "init", "--initial-branch=main")
    return tmp_path


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    tree = tmp_path_factory.mktemp("finished")
    for task in TASKS.keys() - RIVALS:
        apply(tree, task)
    shutil.copytree(RECORDED / RIVALS[0] / "resolution", tree, dirs_exist_ok=True)
    return tree


def test_the_project_starts_with_fifty_tasks_and_no_interpreter():
    assert (len(TASKS), len(PROGRAMS)) == (48, 208)
    assert not any(task["passes"] for task in TASKS.values())
    assert not list(PROJECT.rglob("*.py"))


def test_every_program_belongs_to_exactly_one_task():
    assert sorted(program for task in TASKS for program in programs_of(task)) == PROGRAMS


def test_every_task_has_a_recording_a_section_of_the_specification_and_a_verify_command():
    assert {message.parent.name for message in RECORDED.glob("*/message")} == TASKS.keys()
    specification = (PROJECT / "SPEC.md").read_text()
    for name, task in TASKS.items():
        assert f"\n### {name}\n" in specification
        assert task["tests"] == [f"tests/programs/{name}.*"]
        assert task["verify"] == f"harness 'tests/programs/{name}.*'"


def test_the_rivals_open_together_in_a_wave_that_sixteen_agents_take_at_once():
    second_wave = {task for task in TASKS if chain_length(task) == 2}
    assert len(second_wave) == 16
    assert second_wave >= set(RIVALS)
    assert max(map(chain_length, TASKS)) == 4


def test_no_two_solutions_write_the_same_file():
    files = [Path(*file.relative_to(RECORDED).parts[2:]) for file in RECORDED.glob("*/solution/**/*.py")]
    assert len(files) == len(set(files)) > 50


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.thorough
def test_a_task_needs_its_own_solution_and_only_its_dependencies(tree, task):
    for dependency in dependencies_of(task):
        apply(tree, dependency)
    assert not all(passes(tree, program) for program in programs_of(task))

    apply(tree, task)
    assert failures(tree, programs_of(task)) == []


@pytest.mark.thorough
def test_the_finished_interpreter_passes_every_program(finished):
    assert failures(finished, PROGRAMS) == []


def test_the_finished_interpreter_runs_the_demo(finished):
    output = subprocess.check_output([sys.executable, "-m", "wisp", PROJECT / "demo.wisp"], cwd=finished, text=True)
    *picture, _, primes = output.splitlines()
    assert picture == picture[::-1]
    assert picture[11].startswith("    " + "@" * 57)  # The real axis, from -2 to 0.25.
    assert primes == "15 primes below 50: 2 3 5 7 11 13 17 19 23 29 31 37 41 43 47"


@pytest.mark.parametrize(("winner", "loser"), [RIVALS, RIVALS[::-1]])
def test_the_rivals_conflict_and_the_resolution_keeps_both(tree, winner, loser):
    apply(tree, "core")
    git(tree, "add", "--all")
    git(tree, "commit", "--message=core")
    for task in (winner, loser):
        git(tree, "switch", "--create", task, "main")
        apply(tree, task)
        git(tree, "commit", "--all", "--message", task)

    git(tree, "merge", winner, check=False)
    assert git(tree, "status", "--short") == "UU wisp/features/strings.py\n"

    shutil.copytree(RECORDED / loser / "resolution", tree, dirs_exist_ok=True)
    assert failures(tree, programs_of("core") + programs_of(winner) + programs_of(loser)) == []


def test_the_first_try_at_radix_literals_breaks_a_dependency_and_the_fix_mends_it(tree):
    for dependency in dependencies_of("radix-literals"):
        apply(tree, dependency)
    programs = programs_of("core") + programs_of("radix-literals")

    apply(tree, "radix-literals", ["solution"])
    assert failures(tree, programs) == ["core.leading-zeros.wisp"]
    apply(tree, "radix-literals", ["fix"])
    assert failures(tree, programs) == []


@pytest.mark.parametrize("rescued", ["half", "unsaved"])
def test_the_killed_task_cannot_finish_on_part_of_the_rescued_work(tree, rescued):
    for dependency in dependencies_of("library-json"):
        apply(tree, dependency)
    apply(tree, "library-json", [rescued, "solution"])
    assert len(failures(tree, programs_of("library-json"))) == 4
