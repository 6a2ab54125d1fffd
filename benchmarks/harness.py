"""Measures `harness` beside its baselines and prints a Markdown table. Run as `python benchmarks/harness.py`.

Timed pairs are interleaved and their medians compared, so that a change in the machine's load falls on both sides.
"""

import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from test_harness.process import cpu_share

HARNESS = [sys.executable, "-m", "test_harness"]
PYTEST = [sys.executable, "-m", "pytest", "-q"]
FAILURE_COUNTS = (1, 20, 500)

#: Five faults in each language. `#` becomes the test's number, so that no two failures read the same.
PYTHON_FAULTS = ("assert # + 1 == #", "{}['key_#']", "# / 0", "int('x#')", "open('/missing/#')")
RUST_FAULTS = (
    "assert_eq!(# + 1, #);",
    'let _: i32 = "x#".parse().unwrap();',
    "let _ = Vec::<u8>::new()[#];",
    'todo!("feature #");',
    "std::hint::black_box(None::<u8>).unwrap();",
)

#: Runs a command from a small parent, since a child's peak memory starts from its parent's.
PROBE = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as file:
    print(time.perf_counter() - started, usage.ru_maxrss, os.waitstatus_to_exitcode(status), file=file)
"""


class Row(NamedTuple):
    measure: str
    harness: str
    baseline: str
    target: str = ""
    met: bool | None = None


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    output: bytes


class Project:
    """A scratch project, in which every command finds compiled bytecode as an installed one would."""

    def __init__(self, root: Path) -> None:
        self.root = root
        dropped = ("SWARM_", "HARNESS_", "PYTHONDONTWRITEBYTECODE", "RUST_BACKTRACE")
        self._env = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
        self._env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self._env |= {"PYTHONPYCACHEPREFIX": str(root.parent / "bytecode"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

    def write(self, name: str, content: str) -> None:
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(content)

    def configure(self, **suite: object) -> None:
        self.write("swarm.yaml", json.dumps({"tests": [{"name": "bench", **suite}]}))

    def measure(self, command: Sequence[str], *, fails: bool = False) -> Measured:
        figures = self.root.parent / "figures"
        probe = [sys.executable, "-I", "-S", "-c", PROBE, str(figures), *command]
        done = subprocess.run(probe, cwd=self.root, env=self._env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        seconds, peak, status = map(float, figures.read_text().split())
        if done.returncode or status not in ((1, 101) if fails else (0,)):
            raise SystemExit(f"{command} exited {status:.0f}:\n{done.stdout.decode()[-2000:]}")
        return Measured(seconds, peak / (1e6 if sys.platform == "darwin" else 1e3), done.stdout)

    def medians(self, rounds: int, *commands: Sequence[str]) -> list[float]:
        times = [[self.measure(command).seconds for command in commands] for _ in range(rounds)]
        return [statistics.median(column) for column in zip(*times, strict=True)]


def pytest_output(project: Project) -> Iterator[Row]:
    for failures in FAILURE_COUNTS:
        tests = (f"def test_{n}():\n    {body or 'pass'}\n" for n, body in _bodies(PYTHON_FAULTS, failures))
        project.write("test_many.py", "".join(tests))
        yield _output_row(project, "pytest -q", PYTEST, failures)


def cargo_output(project: Project) -> Iterator[Row]:
    if not shutil.which("cargo"):
        yield Row("Bytes printed against `cargo test`", "not measured", "cargo is not installed")
        return
    project.write("Cargo.toml", '[package]\nname = "many"\nversion = "0.1.0"\nedition = "2021"\n')
    for failures in FAILURE_COUNTS:
        tests = (f"#[test] fn test_{n}() {{ {body} }}\n" for n, body in _bodies(RUST_FAULTS, failures))
        project.write("src/lib.rs", "".join(tests))
        yield _output_row(project, "cargo test", ["cargo", "test"], failures)


def _bodies(faults: Sequence[str], failures: int) -> Iterator[tuple[int, str]]:
    for n in range(600):
        yield n, faults[n % len(faults)].replace("#", str(n)) if n < failures else ""


def _output_row(project: Project, name: str, bare: Sequence[str], failures: int) -> Row:
    ours, theirs = (project.measure(command, fails=True).output for command in (HARNESS, bare))
    causes, ratio = ours.count(b"ERROR "), len(theirs) / len(ours)
    row = Row(
        f"Bytes printed, {failures} of 600 failing",
        f"{len(ours):,}; names {causes} of {min(5, failures)} causes",
        f"`{name}` {len(theirs):,} ({ratio:.0f}x)",
    )
    return row._replace(target="20x fewer", met=ratio >= 20 and causes == 5) if failures == 500 else row


def runner_overhead(project: Project) -> Iterator[Row]:
    tests = "".join(f"def test_{n}():\n    time.sleep(0.05)\n" for n in range(100))
    project.write("test_slow.py", f"import time\n{tests}")
    project.write("test_quick.py", "def test_one():\n    pass\n")
    one = "test_quick.py::test_one"
    ours, bare = project.medians(9, [*HARNESS, one], [*PYTEST, one])
    yield Row("One pytest test", f"{ours * 1000:.0f} ms", f"`pytest -q` {bare * 1000:.0f} ms", "400 ms", ours < 0.4)
    ours, bare = project.medians(3, HARNESS, PYTEST)
    yield _ratio_row("A 5 s pytest suite", ours, "pytest -q", bare, 1.1)


def case_overhead(project: Project) -> Iterator[Row]:
    for n in range(2000):
        project.write(f"cases/{n}.sh", f"echo {n}\n")
        project.write(f"cases/{n}.sh.expected", f"{n}\n")
    project.configure(cases="cases/*.sh", run="sh {case}", expect="{case}.expected")
    xargs = f"xargs -P {cpu_share()} -n 1 sh"
    ours, bare = project.medians(7, HARNESS, ["sh", "-c", f"printf '%s\\n' cases/*.sh | {xargs}"])
    yield _ratio_row("2,000 trivial cases", ours, xargs, bare, 1.5)
    ours, bare = project.medians(9, [*HARNESS, "cases/7.sh"], [sys.executable, "-c", ""])
    yield Row(
        "One case of 2,000", f"{ours * 1000:.0f} ms", f"Python's start {bare * 1000:.0f} ms", "400 ms", ours < 0.4
    )


def _ratio_row(measure: str, ours: float, name: str, bare: float, limit: float) -> Row:
    return Row(
        measure, f"{ours:.2f} s ({ours / bare:.2f}x)", f"`{name}` {bare:.2f} s", f"{limit}x", ours <= limit * bare
    )


def large_reports(project: Project) -> Iterator[Row]:
    def junit(count: int) -> str:
        failure = '<failure message="assert {0} == 0">tests/a.py:{0}: in test\n    assert value == 0</failure>'
        case = '<testcase classname="pkg.module_{}" name="test_{}" time="0.001">{}</testcase>\n'
        cases = (case.format(n // 100, n, "" if n % 10 else failure.format(n)) for n in range(count))
        return f"<testsuite>{''.join(cases)}</testsuite>"

    def tap(count: int) -> str:
        points = (f"ok - test {n}\n" if n % 10 else f"not ok - test {n}\n# expected 0, got {n}\n" for n in range(count))
        return f"1..{count}\n{''.join(points)}"

    project.configure(run="cp report {report}")
    for name, report in (("JUnit", junit), ("TAP", tap)):
        figures = []
        for count in (10_000, 100_000):
            shutil.rmtree(project.root / ".harness", ignore_errors=True)
            project.write("report", report(count))
            figures.append(sorted(project.measure([*HARNESS, "--json"], fails=True) for _ in range(3))[1])
        small, large = figures
        yield Row(
            f"100,000 {name} results, a tenth failing",
            f"{large.seconds:.2f} s, {large.megabytes:.0f} MB",
            f"10,000: {small.seconds:.2f} s, {small.megabytes:.0f} MB",
            "3 s, 200 MB, linear",
            large.seconds < min(3, 12 * small.seconds) and large.megabytes < 200,
        )


def floods(project: Project) -> Iterator[Row]:
    suites = {"case": {"cases": "flood.sh", "run": "sh {case}"}, "runner": {"run": "sh flood.sh"}}
    for name, suite in suites.items():
        project.configure(**suite)
        peaks = []
        for size in (10**6, 10**9):
            project.write("flood.sh", f"yes {'x' * 200} | head -c {size}; exit 1")
            peaks.append(project.measure(HARNESS, fails=True).megabytes)
        small, large = peaks
        yield Row(
            f"Memory, a {name} printing 1 GB", f"{large:.1f} MB", f"1 MB: {small:.1f} MB", "same", large < small + 1
        )


def split_builds(project: Project) -> Iterator[Row]:
    items = [f"src/{n:03}.c" for n in range(1000)]
    for item in items:
        project.write(item, "")
    project.configure(split="src/*.c", run="sh mix.sh {candidate}")
    counts: list[list[int]] = []
    for seed in range(5):
        shutil.rmtree(project.root / ".harness", ignore_errors=True)
        a, b, c, *pair = random.Random(seed).sample(items, 5)
        alone, together = f"grep -qx -e {a} -e {b} -e {c} $1", f"{{ grep -qx {pair[0]} $1 && grep -qx {pair[1]} $1; }}"
        project.write("mix.sh", f"printf . >> builds; ! {alone} && ! {together}")
        counts.append([])
        for _ in ("first", "repeat"):
            project.write("builds", "")
            causes = json.loads(project.measure([*HARNESS, "split", "--json"], fails=True).output)["causes"]
            if sorted(cause["tests"] for cause in causes) != sorted([[a], [b], [c], sorted(pair)]):
                raise SystemExit(f"split found the wrong culprits: {causes}")
            counts[-1].append((project.root / "builds").stat().st_size)
    first, repeat = map(max, zip(*counts, strict=True))
    measure = "Builds to find 3 culprits and a pair among 1,000"
    yield Row(
        measure, f"{first}; {repeat} on a repeat run", "one at a time: 1,000, missing the pair", "150", first < 150
    )


BENCHMARKS: tuple[Callable[[Project], Iterator[Row]], ...] = (
    pytest_output,
    cargo_output,
    runner_overhead,
    case_overhead,
    large_reports,
    floods,
    split_builds,
)


def main() -> None:
    """Arguments, if any, name the benchmarks to run."""
    print("| Measure | `harness` | Baseline | Target | Met |\n| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        for benchmark in BENCHMARKS:
            if sys.argv[1:] and benchmark.__name__ not in sys.argv[1:]:
                continue
            for *cells, met in benchmark(Project(Path(scratch, benchmark.__name__))):
                print("|", " | ".join([*cells, "" if met is None else "yes" if met else "**no**"]), "|", flush=True)


if __name__ == "__main__":
    main()
