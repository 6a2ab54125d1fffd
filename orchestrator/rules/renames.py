"""Finds the branch's tests in a report where some have other ids: shifted cases, namesakes, and names that vary.

Tests are compared within a family: the cases of one parametrized test, or the tests that share one name but for any
duration in it.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from orchestrator.journal.ratchet import RatchetRecord
from orchestrator.rules.ratchet import BY_THE_USER, CaseResult, SuiteReport
from test_harness.ids import VARIES, Templates, family, unnumbered, within_family

FEW_TESTS = 20  # as many as are rerun to weigh a failure

_NUMBER = re.compile(r"([^\W\d]*|#)(\d{1,9})")


def with_families(known: RatchetRecord, tests: Collection[str]) -> set[str]:
    """Cases can be followed only if their whole family runs. A sample keeps its size, and so splits families."""
    wanted = set(tests)
    families = {family(test) for test in wanted} - wanted
    if families and len(wanted) > FEW_TESTS:
        families -= {family(test) for test in known.passing if test not in wanted}
    return wanted | families


def follow(known: RatchetRecord, report: SuiteReport, asked: Collection[str] | None = None) -> SuiteReport:
    """The report, with `renamed` filled in. `asked` are the ids that were run, or None for all."""
    if not report.results:
        return report
    ever = {*known.passing, *known.failing}
    report = fill_templates(report, [test for test in ever if VARIES in test], ever)
    results = {result.id: result for result in report.results}
    absent = (ever if asked is None else ever.intersection(asked)) - results.keys()
    surprises = (result.id for result in report.results if _is_surprise(known, result))
    troubled = {family(test) for test in (*absent, *surprises, *known.quarantined)}
    if asked is not None:
        troubled.intersection_update(asked)
    renamed: dict[str, str | None] = {}
    held = (r for r in report.results if r.id in ever or BY_THE_USER not in map(known.retired.get, r.names))
    for tests, found in _families(troubled, ever, held):
        renamed |= {old: new for old, new in _pair(known, tests, found).items() if old != new}
    heirs = set(renamed.values())
    free = {test for test in results if VARIES in test and test not in ever and test not in heirs}
    renamed |= _respelled(sorted(test for test in absent if not renamed.get(test)), results, free)
    renamed = {old: new for old, new in renamed.items() if new or old in results}
    former = {new: old for old, new in renamed.items() if old not in results}  # tasks may name them
    aliased = (replace(r, aliases=(*r.aliases, former[r.id])) if r.id in former else r for r in report.results)
    return replace(report, results=tuple(aliased), renamed=renamed)


def fill_templates(report: SuiteReport, templates: Sequence[str], steady: Collection[str]) -> SuiteReport:
    """Give each template that has no result one that fits it, as its id. The `steady` ids are left alone."""
    present = {result.id for result in report.results} if templates else set()
    vacant = defaultdict(list)
    for template in sorted(set(templates) - present, key=_natural, reverse=True):
        vacant[unnumbered(template)].append(template)
    if not vacant:
        return report
    index, fitting = Templates(vacant), defaultdict(list)
    for result in report.results:
        if result.id not in steady and (fits := index.matching(result.id)):
            fitting[fits[0]].append(result)
    names: dict[str, str] = {}
    for template, found in fitting.items():
        # Where a new test fits too, a failure must not hide behind it.
        spaces = template.count(" ")
        likeliest = sorted(found, key=lambda r: (r.status != "failed", r.id.count(" ") != spaces))
        chosen = {result.id for result in likeliest[: len(vacant[template])]}
        names |= {result.id: vacant[template].pop() for result in found if result.id in chosen}
    return with_ids(report, names)


def with_ids(report: SuiteReport, names: Mapping[str, str]) -> SuiteReport:
    results = (replace(r, id=names[r.id], aliases=r.names) if r.id in names else r for r in report.results)
    causes = (replace(cause, tests=tuple(names.get(test, test) for test in cause.tests)) for cause in report.causes)
    return replace(report, results=tuple(results), causes=tuple(causes))


def with_retired(report: SuiteReport, known: RatchetRecord, retired: Collection[str]) -> SuiteReport:
    """When a numbered case goes, the last id goes with it. A commit may retire it under either."""
    if not retired:
        return report
    results, renamed = report.by_id, dict(report.renamed)
    families = {family(test) for test in retired}
    for tests, _ in _families(families, known.passing, ()):
        counted = _counted(tests)
        spare = [test for test in counted if test in retired and test in results]
        gone = [test for test in counted if test not in retired and test not in results]
        for giver, taker in zip(spare, gone, strict=False):
            renamed |= {giver: None, taker: results[giver].id}
    return replace(report, renamed=renamed)


def _respelled(tests: Iterable[str], results: Mapping[str, CaseResult], templates: set[str]) -> dict[str, str]:
    """The ids that `harness` now gives to these: masked, or for pytest without the suite's name in front."""
    masked, found = Templates(templates), {}
    for test in tests:
        suite, _, node = unnumbered(test).partition("::")
        if node in results and results[node].suite == suite:
            found[test] = node
        elif template := next((fit for fit in masked.matching(test) if fit in templates), None):
            found[test] = template
            templates.remove(template)
    return found


def _is_surprise(known: RatchetRecord, result: CaseResult) -> bool:
    if result.status == "failed" and result.id in known.failing:
        return result.fingerprint != known.fingerprints.get(result.id)
    return result.status == "failed" or (result.status == "skipped" and result.id in known.passing)


def _families(
    wanted: Collection[str], known: Collection[str], results: Iterable[CaseResult]
) -> Iterable[tuple[list[str], list[CaseResult]]]:
    """Each family's known ids and its results. A new id may belong to one through an alias."""
    families: dict[str, tuple[list[str], list[CaseResult]]] = {}
    for test in known if wanted else ():
        if (name := family(test)) in wanted:
            families.setdefault(name, ([], []))[0].append(test)
    for result in results if families else ():
        names = (result.id,) if result.id in known else result.names
        if own := next((name for name in map(family, names) if name in families), None):
            families[own][1].append(result)
    return [(sorted(tests, key=_natural), found) for tests, found in families.values()]


def _pair(known: RatchetRecord, tests: Sequence[str], results: Sequence[CaseResult]) -> dict[str, str | None]:
    """Each test's id among the results: by its arguments, then by a name that can be trusted, then by counting."""
    before = _unique((known.fingerprints.get(test), test) for test in tests)
    after = _unique((result.fingerprint, result.id) for result in results)
    pairs: dict[str, str | None] = {test: after[mark] for mark, test in before.items() if mark in after}

    stored = set(tests)
    names = {result.id: next((name for name in result.names if name in stored), result.id) for result in results}
    ran = {names[result.id] for result in results if result.status != "skipped" or names[result.id] in stored}
    has_shifted = ran != stored or any(old != new for old, new in pairs.items())
    spoken = {
        next((a for a in r.aliases if family(a) == family(tests[0])), r.id) for r in results if r.id not in stored
    }
    shifting = set(_counted([*stored, *spoken])) if has_shifted else set()
    taken = set(pairs.values())
    for test, name in names.items():
        if name in stored and name not in shifting and name not in pairs and test not in taken:
            pairs[name] = test
            taken.add(test)
    left = [test for test in tests if test not in pairs]
    return pairs | _by_counting(known, left, [result for result in results if result.id not in taken])


def _by_counting(known: RatchetRecord, tests: Sequence[str], results: Sequence[CaseResult]) -> dict[str, str | None]:
    """Nothing tells these apart. So as many must pass as did, and each further failure counts as one that passed."""
    failed = [result.id for result in results if result.status == "failed"]
    passed = [result.id for result in results if result.status == "passed"]
    failing = [test for test in tests if test in known.failing]
    pairs = _matched(failing, failed)
    taken, failures = set(pairs.values()), set(failed)
    further = [test for test in failed if test not in taken]
    passing = [test for test in tests if test not in known.failing]
    blamed = sorted(passing, key=lambda test: (test not in known.quarantined, test not in failures))[: len(further)]
    pairs |= _matched(blamed, further)
    for group in (passing, failing):
        taken = set(pairs.values())
        pairs |= _matched([test for test in group if test not in pairs], [test for test in passed if test not in taken])
    return {test: pairs.get(test) for test in tests}


def _matched(old: Sequence[str], new: Sequence[str]) -> dict[str, str]:
    """As many pairs as there can be, with those of one id together."""
    same = set(old).intersection(new)
    rest = zip((test for test in old if test not in same), (test for test in new if test not in same), strict=False)
    return {test: test for test in same} | dict(rest)


def _counted(tests: Sequence[str]) -> list[str]:
    """Those of a family whose ids may only count them off: `case0`, `case1`; `a`, `a#01`; `a`, `a #2`."""
    numbers = {test: [(word, int(n)) for word, n in _NUMBER.findall(within_family(test))] for test in tests}
    used = {number for found in numbers.values() for number in found}
    ends: dict[str, int] = {}
    for word in {word for word, _ in used}:
        # Only pytest never counts from 1.
        ends[word] = 0 if (word, 0) in used or ".py::" in tests[0] else 1
        while (word, ends[word]) in used:
            ends[word] += 1
    twins = {found[1] for test in tests if (found := re.fullmatch(r"(?s)(.*?) ?#\d+", test))}
    return [
        test
        for test in tests
        if test in twins or any(word == "#" or (n < ends[word] and ends[word] > 1) for word, n in numbers[test])
    ]


def _unique(marked: Iterable[tuple[str | None, str]]) -> dict[str, str]:
    entries = [(mark, test) for mark, test in marked if mark]
    counts = Counter(mark for mark, _ in entries)
    return {mark: test for mark, test in entries if counts[mark] == 1}


def _natural(test: str) -> tuple[int, str]:
    """Puts `#9` before `#10`."""
    return len(test), test
