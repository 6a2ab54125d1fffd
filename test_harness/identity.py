"""Decides which of a suite's results are one test, and gives each test an id that it keeps from run to run.

A result arrives under the name that its runner gave it. If it leaves under another, that name stays as an alias.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from test_harness.ids import numbered
from test_harness.job import Job
from test_harness.results import Case, Result, Status
from test_harness.volatile import masked

#: What `node --test` gives as the class of every test.
_NO_CLASS = "test"


def identify(job: Job, results: Sequence[Result], root: str) -> dict[int, Result]:
    """The tests, by their position among the results. Those that are still namesakes are left to be numbered."""
    if job.suite.files:
        return dict(enumerate(results))
    cases = {} if job.suite.preset else {n: result.case for n, result in enumerate(results) if result.case}
    names = {n: result.id for n, result in enumerate(results)}
    full = _add_suites(job, cases, names) if cases else {}
    for attempt in _earlier_attempts(results, cases, names, job.has_succeeded):
        del names[attempt]
    _mask(names, job.listed or (), root)

    seen: Counter[str] = Counter()
    tests = {}
    for n, result in enumerate(results):
        seen[result.id] += 1
        if n not in names:
            continue
        name, given = names[n], numbered(result.id, seen[result.id])
        if name != result.id or given != name or n in full:
            aliases = tuple(alias for alias in (given, full.get(n)) if alias and alias != name)
            result = result._replace(id=name, aliases=aliases)
        tests[n] = result
    return tests


def _add_suites(job: Job, cases: Mapping[int, Case], names: dict[int, str]) -> dict[int, str]:
    """Name a case by its place in the report, where its class does not tell it apart.

    Returns the ids that the other cases would take if they came to have a namesake.
    """
    for n, case in cases.items():
        if case.classname in ("", _NO_CLASS) and case.suites and not _is_pytests(case):
            is_plain = case.suites == (case.name,) and not case.classname
            names[n] = job.qualified(case.name if is_plain else "::".join([*case.suites, case.name]))
    full = {}
    for name, group in _groups(cases, names).items():
        own = name.removeprefix(job.qualified(""))
        has_hosts = len({cases[n].host for n in group}) > 1  # which is where Playwright names the browser
        longer = {}
        for n in group:
            case = cases[n]
            places = dict.fromkeys([case.host if has_hosts else "", case.file, *case.suites])
            lacking = [place for place in places if place and f"::{place}::" not in f"::{own}::"]
            if lacking and not _is_pytests(case):
                longer[n] = job.qualified("::".join([*lacking, own]))
        if len({longer.get(n) for n in group}) > 1:
            names.update(longer)
        else:
            full.update(longer)
    return full


def _earlier_attempts(
    results: Sequence[Result], cases: Mapping[int, Case], names: Mapping[int, str], has_succeeded: bool
) -> list[int]:
    """A failure and then a pass under one name may be a retry, or two tests. Only the rest of the run can tell."""
    groups = _groups(cases, names).values()
    failed = {n for n in cases if results[n].status is Status.FAILED}
    # A runner that retries fails only over a test that it has tried more than once.
    ended_badly = [group for group in groups if group[-1] in failed]
    retries = has_succeeded or (bool(ended_badly) and all(failed.intersection(group[:-1]) for group in ended_badly))
    attempts = []
    for *earlier, last in groups:
        if _is_pytests(cases[last]):  # its names are unique, and it may list a failed attempt without the failure
            kept = last if has_succeeded else next((n for n in earlier if n in failed), last)
            attempts += [n for n in (*earlier, last) if n != kept]
        elif retries and cases[last].classname != _NO_CLASS and results[last].status is not Status.SKIPPED:
            attempts += [n for n in earlier if n in failed]
    return attempts


def _mask(names: dict[int, str], listed: Iterable[str], root: str) -> None:
    """Text that is all that tells two tests apart stays."""
    masks = {name: mask for name in {*names.values(), *listed} if (mask := masked(name, root)) != name}
    if masks:
        sharers = Counter([*masks.values(), *set(names.values())])
        names.update({n: masks[name] for n, name in names.items() if name in masks and sharers[masks[name]] == 1})


def _groups(cases: Iterable[int], names: Mapping[int, str]) -> dict[str, list[int]]:
    groups = defaultdict(list)
    for n in cases:
        groups[names[n]].append(n)
    return groups


def _is_pytests(case: Case) -> bool:
    return case.suite == "pytest"
