"""Decides which of a suite's results are one test, and gives each test an id that it keeps from run to run.

A result arrives under the name that its runner gave it. If it leaves under another, that name stays as an alias.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from test_harness.ids import numbered
from test_harness.job import Job
from test_harness.results import Case, Result, Status
from test_harness.volatile import masked

#: What `node --test` gives as the class of every test. Newer versions give a nested one its suites, joined by dots.
_NO_CLASS = "test"


class Identity(NamedTuple):
    #: Which of the results is this test's.
    position: int
    #: Tests that still share one are left to be numbered.
    id: str
    aliases: tuple[str, ...] = ()


def identify(job: Job, results: Sequence[Result], root: str) -> Iterator[Identity]:
    names = {n: result.id for n, result in enumerate(results)}
    cases = {} if job.suite.preset else {n: result.case for n, result in enumerate(results) if result.case}
    full = _add_suites(job, cases, names)
    for attempt in _earlier_attempts(results, cases, names, job.has_succeeded):
        del names[attempt]
    if not job.suite.files:
        _mask(names, job.listed or (), root)

    seen: dict[str, int] = {}
    for n, result in enumerate(results):
        count = seen[result.id] = seen.get(result.id, 0) + 1
        if (name := names.get(n)) is not None:
            given = numbered(result.id, count)
            aliases = () if given == name else (given,)
            yield Identity(n, name, (*aliases, full[n]) if n in full else aliases)


def _add_suites(job: Job, cases: Mapping[int, Case], names: dict[int, str]) -> dict[int, str]:
    """Name a case by its place in the report, where its class does not tell it apart.

    Returns the ids that the other cases would take if they came to have a namesake.
    """
    for n, case in cases.items():
        is_dotted = len(case.suites) > 1 and case.classname == ".".join(case.suites)
        if (is_dotted or case.classname in ("", _NO_CLASS)) and case.suites and not _is_pytests(case):
            is_plain = case.suites == (case.name,) and not case.classname
            names[n] = job.qualified(case.name if is_plain else "::".join([*case.suites, case.name]))
    start = job.qualified("")
    full = {n: longer for n, case in cases.items() if (longer := _with_place(start, names[n], case))}
    for group in _namesakes(cases, names):
        if len({cases[n].host for n in group}) > 1:  # which is where Playwright names the browser
            names.update({n: f"{start}{cases[n].host}::{full.pop(n, names[n]).removeprefix(start)}" for n in group})
        elif len({full.get(n) for n in group}) > 1:
            names.update({n: full.pop(n) for n in group if n in full})
    return full


def _with_place(start: str, name: str, case: Case) -> str | None:
    """The id with the file and the suites that it lacks, if it lacks any."""
    if case.suites == (case.classname,) and not case.file:
        return None
    lacking = {place: None for place in (case.file, *case.suites) if place and f"::{place}::" not in f"{name}::"}
    return f"{start}{'::'.join(lacking)}::{name.removeprefix(start)}" if lacking and not _is_pytests(case) else None


def _earlier_attempts(
    results: Sequence[Result], cases: Mapping[int, Case], names: Mapping[int, str], has_succeeded: bool
) -> list[int]:
    """A failure and then a pass under one name may be a retry, or two tests. Only the rest of the run can tell."""
    groups = _namesakes(cases, names)
    failed = {n for n in cases if results[n].status is Status.FAILED}
    # A runner that retries fails only over a test that it has tried more than once.
    ended_badly = failed.difference(n for group in groups for n in group[:-1])
    retried = {group[-1] for group in groups if failed.intersection(group[:-1])}
    retries = has_succeeded or (bool(ended_badly) and ended_badly <= retried)
    attempts = []
    for *earlier, last in groups:
        if _is_pytests(cases[last]):  # its names are unique, and it may list a failed attempt without the failure
            kept = last if has_succeeded else next((n for n in earlier if n in failed), last)
            attempts += [n for n in (*earlier, last) if n != kept]
        elif retries and cases[last].classname != _NO_CLASS and results[last].status is not Status.SKIPPED:
            attempts += [n for n in earlier if n in failed and not cases[n].is_final]
    return attempts


def _mask(names: dict[int, str], listed: Iterable[str], root: str) -> None:
    """Text that is all that tells two tests apart stays."""
    masks = {name: mask for name in {*names.values(), *listed} if (mask := masked(name, root)) != name}
    if masks:
        sharers = Counter([*masks.values(), *set(names.values())])
        names.update({n: masks[name] for n, name in names.items() if name in masks and sharers[masks[name]] == 1})


def _namesakes(cases: Collection[int], names: Mapping[int, str]) -> list[list[int]]:
    counts, groups = Counter(names[n] for n in cases), defaultdict(list)
    for n in cases if len(counts) < len(cases) else ():
        if counts[names[n]] > 1:
            groups[names[n]].append(n)
    return list(groups.values())


def _is_pytests(case: Case) -> bool:
    return case.suite == "pytest"
