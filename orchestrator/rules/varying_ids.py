"""Learns which part of a test's id differs between runs of one tree, and writes `<*>` in its place."""

import re
from bisect import bisect
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count, takewhile

from orchestrator import ids
from orchestrator.journal.ratchet import RatchetRecord
from orchestrator.rules import renames
from orchestrator.rules.ratchet import SuiteReport
from test_harness.ids import VARIES, numbered, unnumbered

_WORD_END = re.compile(r"(\s+|::|[][()/_=,])")
_RANDOM = re.compile(r"\d{4}|\d[a-zA-Z]+\d|\d[.:]\d\d")


def suspects(known: RatchetRecord, report: SuiteReport) -> list[str]:
    """A few of the new ids whose names look as if they could vary, with failures first."""
    new = (r for r in report.tests if r.status != "skipped" and _is_new(known, r.id))
    odd = sorted((r.status, r.id) for r in new if "::" in r.id and _RANDOM.search(r.id.rpartition("::")[2]))
    return [test for _, test in odd[: renames.FEW_TESTS]]


def between_runs(known: RatchetRecord, report: SuiteReport, again: SuiteReport) -> SuiteReport:
    """The first of two runs, with templates. A new passing id that is unlike any in the second is left out."""
    if again.breakdown or any(r.id == r.suite and r.status == "failed" for r in again.results):
        return report
    first, second = ({result.id for result in run.results} for run in (report, again))
    once = {test for test in first - second if _is_new(known, test)}
    templates = {test: template for test, _, template in _pairs(once, second - first)}
    kept = (r for r in report.results if r.id not in once or r.id in templates or r.status != "passed")
    return _with_templates(known, replace(report, results=tuple(kept)), templates)


def since_measured(known: RatchetRecord, report: SuiteReport, excused: Collection[str]) -> SuiteReport:
    """The report, with templates for the new ids that resemble ones which vanished for no known reason."""
    vanished = {test for test in known.passing.keys() - report.by_id.keys() if test not in excused}
    if not vanished:
        return report
    new = {result.id for result in report.results if _is_new(known, result.id)} - set(report.renamed.values())
    return _with_templates(known, report, {test: template for _, test, template in _pairs(vanished, new)})


def _with_templates(known: RatchetRecord, report: SuiteReport, templates: dict[str, str]) -> SuiteReport:
    if not templates:
        return report
    taken, names = {result.id for result in report.results}, {}
    counters: dict[str, Iterator[int]] = {}
    for test in (result.id for result in report.results if result.id in templates):
        counter = counters.setdefault(templates[test], count(1))
        names[test] = next(name for n in counter if (name := numbered(templates[test], n)) not in taken)
    return renames.follow(known, renames.with_ids(report, names))


def _pairs(tests: Iterable[str], others: Iterable[str]) -> Iterator[tuple[str, str, str]]:
    """Each test, the most similar of the others that is still free, and the template that both fit."""
    forwards = sorted(test for test in others if not ids.is_command(test))
    backwards = sorted(test[::-1] for test in forwards)
    for test in sorted(tests):
        near = [*_beside(test, forwards), *(other[::-1] for other in _beside(test[::-1], backwards))]
        shared = [(template, other) for other in near if (template := _shared(test, other))]
        if shared:
            template, other = max(shared, key=lambda pair: (len(pair[0].replace(VARIES, "")), pair))
            yield test, other, template
            del forwards[bisect(forwards, other) - 1], backwards[bisect(backwards, other[::-1]) - 1]


def _beside(text: str, ordered: Sequence[str]) -> Sequence[str]:
    position = bisect(ordered, text)
    return ordered[max(0, position - 2) : position + 2]


def _shared(one: str, other: str) -> str | None:
    """None unless they are in one suite, at one depth."""
    if "::" not in one or one.partition("::")[0] != other.partition("::")[0] or one.count("::") != other.count("::"):
        return None
    parts = zip(unnumbered(one).split("::"), unnumbered(other).split("::"), strict=True)
    template = "::".join(_shared_words(_WORD_END.split(a), _WORD_END.split(b)) for a, b in parts)
    return template if VARIES in template else None


def _shared_words(one: Sequence[str], other: Sequence[str]) -> str:
    if len(one) == len(other) and one[1::2] == other[1::2]:
        return "".join(a if a == b else VARIES for a, b in zip(one, other, strict=True))
    start = _common(one, other)
    end = _common(one[len(start) :][::-1], other[len(start) :][::-1])
    return "".join([*start, VARIES, *reversed(end)])


def _common(one: Sequence[str], other: Sequence[str]) -> list[str]:
    return [word for word, _ in takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))]


def _is_new(known: RatchetRecord, test: str) -> bool:
    return not (test in known.passing or test in known.failing or test in known.retired or ids.is_command(test))
