"""Runs a folder of cases, one test per file, side by side."""

import threading
from collections.abc import Callable, Iterator, Sequence
from queue import SimpleQueue

from test_harness.comment_rules import ANY_TEXT
from test_harness.config import AnyExit
from test_harness.files import describe
from test_harness.job import Job
from test_harness.output import EXCERPT_BYTES, Excerpt, clip
from test_harness.process import Exit, cpu_share
from test_harness.reasons import error_line, telling_line, why_it_ended
from test_harness.results import Result, Status
from test_harness.suites.case import Case, CaseFailure, crashed
from test_harness.suites.comments import stderr_difference
from test_harness.suites.comparison import difference, room_needed, unified_diff
from test_harness.suites.expectations import Expectation, Expectations


def run(job: Job, paths: dict[str, str]) -> Iterator[Result]:
    cases = job.suite.cases
    assert cases is not None
    chosen = job.choose(paths, key=paths.__getitem__)
    if not chosen:
        return
    if first := job.schedule.first:
        wanted = set(chosen)
        chosen = list(dict.fromkeys([*(test for test in first if test in wanted), *chosen]))
    job.build()
    expectations = Expectations(cases)
    job.progress.expect(len(chosen))

    def judge(test: str) -> Result:
        case = Case(job, cases, paths[test])
        try:
            return _judge(test, case, expectations.of(case))
        except CaseFailure as failure:
            return Result(test, Status.FAILED, 0.0, failure.reason, failure.detail, case.path)
        except OSError as error:
            return Result(test, Status.FAILED, reason=f"cannot read {describe(error)}", file=case.path)

    for batch in _in_parallel(judge, chosen, cases.jobs or cpu_share()):
        if job.watch:
            job.watch(batch)
        yield from batch


def _in_parallel(judge: Callable[[str], Result], tests: Sequence[str], jobs: int) -> Iterator[list[Result]]:
    waiting = iter(tests)
    done: SimpleQueue[Result | Exception] = SimpleQueue()
    # Not `Thread.join`: interrupted by a signal, it lets Python exit before that thread has ended its case.
    retired = threading.Semaphore(0)

    def work() -> None:
        try:
            for test in waiting:
                done.put(judge(test))
        except Exception as error:
            done.put(error)
        retired.release()

    working = min(jobs, len(tests))
    for _ in range(working):
        threading.Thread(target=work).start()
    while working:
        # Results are collected in batches, since waking for each takes the processor from a case.
        working -= retired.acquire(timeout=0.1)
        batch = []
        while not done.empty():
            result = done.get()
            if isinstance(result, Exception):
                raise result
            batch.append(result)
        yield batch


def _judge(test: str, case: Case, expected: Expectation) -> Result:
    stdout = Excerpt(head=room_needed(expected.stdout, case.rules.compare))
    end, stderr = case.run(case.job.suite.run, stdout)
    reason = _wrong_exit(end, expected.exit, stdout, stderr)
    if reason is None and expected.stdout is not None and (differs := difference(case, expected.stdout, stdout)):
        # When a program complains and carries on, the complaint is the cause and the output its symptom.
        reason = (error_line(stderr) if expected.exit == 0 else None) or differs
    if reason is None and expected.stderr is not None:
        reason = stderr_difference(expected.stderr, stderr)
    if reason is None:
        return Result(test, Status.PASSED, end.seconds, file=case.path)
    sections = [f"$ {case.command_line(case.job.suite.run)}", str(end)]
    if stderr:
        sections += ["--- stderr", stderr]
    if expected.stderr and any(expected.stderr):
        sections += ["--- expected stderr", ANY_TEXT.join(expected.stderr)]
    if expected.stdout is not None and stdout.size:
        sections.append(unified_diff(expected.stdout, stdout, case.rules.compare))
    elif stdout.size:
        sections += ["--- stdout", _shown(stdout)]
    return Result(test, Status.FAILED, end.seconds, reason, "\n".join(sections), case.path, usage=end.usage)


def _wrong_exit(end: Exit, expected: int | AnyExit, stdout: Excerpt, stderr: str) -> str | None:
    if crashed(end, stderr, may_exit_high=end.status == expected):
        return why_it_ended(end, stderr)
    if expected in (end.status, AnyExit.ANY) or (expected is AnyExit.NONZERO and end.status):
        return None
    if expected == 0:
        return telling_line(stderr) or error_line(_shown(stdout)) or f"{end}, expected 0"
    if end.status == 0 and expected is AnyExit.NONZERO:
        return "accepted, but should have been rejected"
    line = error_line(stderr)
    return f"{end}, expected {expected}" + (f": {line}" if line else "")


def _shown(stdout: Excerpt) -> str:
    return clip(stdout.text(), 2 * EXCERPT_BYTES, "\n…\n", tail=EXCERPT_BYTES)
