"""Runs pytest with a plugin that selects as it collects, so that a sample costs one start and not two."""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from test_harness.files import open_regular
from test_harness.following import following
from test_harness.job import Job
from test_harness.reasons import error_line, is_heading, telling_line
from test_harness.results import Result, Status
from test_harness.schedule import Shard

#: The plugin reaches this package under another name, since a project may well have a `test_harness.py`.
_ALIAS = "_swarm_harness"
_NO_TESTS_COLLECTED = 5
_EVENT_BYTES = 1 << 20


def run(job: Job) -> Iterator[Result]:
    job.build()
    (job.scratch / _ALIAS).symlink_to(Path(__file__).absolute().parents[1])
    (job.scratch / "selection.json").write_text(json.dumps([os.getcwd(), job.selection.to_json(), *_plan(job)]))
    (job.scratch / "events").touch()
    inherited = dict(job.suite.env).get("PYTHONPATH", os.environ.get("PYTHONPATH"))
    plugin = ["-p", f"{_ALIAS}.pytest_plugin", f"--harness={job.scratch}"]
    with following(job.scratch / "events", partial(_tell, job.watch)) if job.watch else nullcontext():
        finished = job.run(
            job.suite.run or _default_command(),
            [*plugin, "--continue-on-collection-errors"],
            values={"report": str(job.scratch / "report.xml"), "tmp": str(job.scratch)},
            env={"PYTHONPATH": os.pathsep.join(filter(None, [inherited, str(job.scratch)]))},
        )

    collected: dict[str, None] = {}
    fingerprints: dict[str, str] = {}
    planned, reported = 0, 0
    running: dict[str, None] = {}
    complete = any_failed = False
    for kind, *fields in _events(job.scratch / "events"):
        if kind == "collected":
            collected[fields[0]] = None
        elif kind == "case":
            fingerprints[fields[0]] = fields[1]
        elif kind == "planned":
            planned = fields[0]
        elif kind == "started":
            running[fields[0]] = None
        elif kind == "finished":
            complete = True
        else:
            result = _result(*fields, blocking=kind == "module")
            running.pop(result.id, None)
            reported += kind == "test"
            any_failed |= result.status is Status.FAILED
            yield result._replace(fingerprint=fingerprints[result.id]) if result.id in fingerprints else result
    job.listed = list(collected)
    for test in running:
        reason = f"pytest ended during this test: {finished.exit}"
        yield Result(test, Status.FAILED, reason=reason, detail=finished.output, file=test.partition("::")[0])
    if not complete or reported < planned:
        progress = f"after {reported} of {planned} tests" if planned else "before running a test"
        finished.check(any_failed=any_failed, problem=f"pytest stopped {progress}")
    if finished.exit.status != _NO_TESTS_COLLECTED:
        finished.check(any_failed=any_failed)


def _plan(job: Job) -> tuple[Shard, list[str]]:
    """The shard, and the files that go first."""
    files = (test.removeprefix(job.qualified("")).partition("::")[0] for test in job.schedule.first)
    return job.schedule.shard, list(dict.fromkeys(files))


def _tell(watch: Callable[[Sequence[Result]], None], lines: list[bytes]) -> None:
    events = (json.loads(line) for line in lines if line.startswith((b'["test"', b'["module"')))
    watch([_result(*fields, blocking=kind == "module") for kind, *fields in events])


def _default_command() -> str:
    """`python -m pytest`, which can import from the root, on the Python that is likeliest to be the project's."""
    script = ".venv/bin/pytest" if os.path.isfile(".venv/bin/pytest") else shutil.which("pytest")
    if script is None:
        return f"{shlex.quote(sys.executable)} -m pytest -q"
    python = os.path.join(os.path.dirname(script), "python3")
    return f"{shlex.quote(python)} -m pytest -q" if os.path.exists(python) else "pytest -q"


def _events(path: Path) -> Iterator[list[Any]]:
    with open_regular(path) as file:
        while (line := file.readline(_EVENT_BYTES)).endswith(b"\n"):
            try:
                yield json.loads(line)
            except ValueError:
                return


def _result(test: str, status: str, seconds: float, message: str, detail: str, *, blocking: bool) -> Result:
    failed = status == Status.FAILED
    first = message.partition("\n")[0]
    message = (telling_line(message) or first) if is_heading(first) else first
    reason = (message or error_line(detail) or telling_line(detail) or "") if failed else ""
    return Result(test, Status(status), seconds, reason, detail, test.partition("::")[0], blocking and failed)
