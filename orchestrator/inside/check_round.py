"""One round of the gate's worker: the suites, the checks and the numeric ratchets."""

from __future__ import annotations

import json
import tempfile
import time

from orchestrator.inside import proofs
from orchestrator.inside.check_commands import Commands, TimedOut, tail
from orchestrator.inside.door import call
from orchestrator.inside.workspace import own_file, write
from test_harness.config import parse_suites
from test_harness.dependencies import may_build

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from typing import Any

    from test_harness.config import Suite

MOST_TIMEOUTS = 3  # of single checks. The next one runs into the job's own timeout


def run_round(job: dict[str, Any], environment: dict[str, str], stream: str | None) -> dict[str, Any]:
    commands, suites = Commands(environment), parse_suites(job["suites"]) if job["has_tests"] else ()
    checks = _Checks(job, commands, stream)
    first = [job["checks"][name] for name in job["first"] if name in job["checks"]]
    can_need_suites = any(suite.build or may_build(suite) for suite in suites)
    checks.run(command for command in first if not can_need_suites or proofs.builds_for_itself(command, suites))

    began = time.monotonic()
    report = _run_suite(job, commands, stream) if suites else {}
    timing = {"suite": time.monotonic() - began}
    if "breakdown" in report:
        return report | {"timing": timing}
    if suites and job["tests"] is None:
        checks.skip_proven(report["results"], suites)
    checks.run([*first, *job["checks"].values()])

    began = time.monotonic()
    failures = {name: checks.failures[command] for name, command in job["checks"].items()}
    readings = {}
    for name, command in job["measures"].items():
        with tempfile.TemporaryFile() as printed:
            failures[name] = commands.failure_of(command, printed)
            readings[name] = "" if failures[name] else tail(printed).rpartition("\n")[2]
    divisible = report.pop("divisible_seconds", 0)
    timing |= {"checks": checks.seconds + time.monotonic() - began, "divisible": divisible + checks.divisible(suites)}
    failed = {name: text for name, text in failures.items() if text}
    return report | {"failed_checks": failed, "readings": readings, "timing": timing, "suite_divisible": divisible}


class _Checks:
    """Runs each command once, however many checks have it."""

    def __init__(self, job: dict[str, Any], commands: Commands, stream: str | None) -> None:
        self._commands, self._limit = commands, job["check_seconds"]
        self._timeouts = self._allowed = 0
        self._stream = open(stream, "ab", buffering=0) if stream else None  # noqa: SIM115
        self._names: dict[str, list[str]] = {}
        for name, command in job["checks"].items():
            self._names.setdefault(command, []).append(name)
        self._durations: dict[str, float] = {}
        self.failures: dict[str, str | None] = {}

    @property
    def seconds(self) -> float:
        return sum(self._durations.values())

    def divisible(self, suites: Sequence[Suite]) -> float:
        """One command cannot be shared."""
        free = [seconds for command, seconds in self._durations.items() if not proofs.follows_suites(command, suites)]
        return sum(free) if len(free) > 1 else 0

    def run(self, commands: Iterable[str]) -> None:
        for command in commands:
            if command not in self.failures:
                began = time.monotonic()
                self._settle(command, self._failure_of(command))
                self._durations[command] = time.monotonic() - began

    def skip_proven(self, results: list[dict[str, str]], suites: Sequence[Suite]) -> None:
        shown = proofs.shown_by(results, [command for command in self._names if command not in self.failures], suites)
        for witness, relying in proofs.witnesses(shown).items():
            self.run([witness] if len(relying) > 1 else [])  # one check costs no more than its witness
            if len(relying) == 1 or self.failures[witness]:
                shown.difference_update(relying)
        for command in shown:
            self._settle(command, None)

    def _failure_of(self, command: str) -> str | None:
        if not self._limit or self._timeouts >= MOST_TIMEOUTS:
            return self._commands.failure_of(command)
        if self._allowed == self._timeouts:
            call("allow")
            self._allowed += 1
        try:
            return self._commands.failure_of(command, seconds=self._limit)
        except TimedOut as failure:
            self._timeouts += 1
            return str(failure)

    def _settle(self, command: str, failure: str | None) -> None:
        self.failures[command] = failure
        if self._stream:
            verdict = {"status": "failed", "reason": failure[-300:]} if failure else {"status": "passed"}
            lines = (json.dumps({"id": name, **verdict}) + "\n" for name in self._names.get(command, ()))
            self._stream.write("".join(lines).encode())


def _run_suite(job: dict[str, Any], commands: Commands, stream: str | None) -> dict[str, Any]:
    command = ["harness", "--json", "--full", "--shard={}/{}".format(*job["shard"])]
    if job["tests"] is not None:
        write(own_file("ids.json"), json.dumps(job["tests"]))
        command += ["--ids", own_file("ids.json"), *(f"--also={pattern}" for pattern in job["patterns"])]
    if first := [test for test in job["first"] if test not in job["checks"] and not test.startswith("@")]:
        write(own_file("first.json"), json.dumps(first))
        command += ["--first", own_file("first.json")]
    command += ["--stream", stream] if stream else []
    with tempfile.TemporaryFile() as results:
        status = commands.run(command, results)
        if status not in (0, 1) or not results.seek(0, 2):
            return {"breakdown": f"the tests could not be run (exit {status}):\n{commands.output}"}
        results.seek(0)
        found = json.load(results)
    return {key: found[key] for key in ("results", "causes", "seconds", "divisible_seconds")}
