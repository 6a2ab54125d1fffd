"""Numeric ratchets: reads a command's number, and judges it against the branch's."""

import math
import re
from collections.abc import Mapping, Sequence

from orchestrator import ids
from orchestrator.config.schema import Ratchet
from orchestrator.rules.ratchet import CaseResult, SuiteReport
from orchestrator.text import last_lines, one_line

_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


def id_of(ratchet: Ratchet) -> str:
    return ids.id_of(ids.MEASURE, ratchet.name)


def number_in(line: str) -> float | None:
    """Only a plain number that stands alone. With `1,234`, `900ms` or two numbers, a guess could be far out."""
    numbers = [float(word) for word in line.split() if _NUMBER.fullmatch(word)]
    return numbers[0] if len(numbers) == 1 and math.isfinite(numbers[0]) else None


def judged(ratchet: Ratchet, report: SuiteReport, baselines: Mapping[str, float]) -> CaseResult:
    test = id_of(ratchet)
    if test in report.failed_checks:
        return CaseResult(test, "failed", f"its command failed: {last_lines(report.failed_checks[test], 1)}")
    line = report.readings.get(test, "")
    if (value := number_in(line)) is None:
        return CaseResult(test, "failed", f"its last line must hold one plain number, and is '{one_line(line, 80)}'")
    if test in baselines and _loss(ratchet, baselines[test], value) > _slack(ratchet, baselines[test]):
        return CaseResult(
            test, "failed", f"{value:.10g} is more than {ratchet.tolerance} worse than {baselines[test]:.10g}"
        )
    return CaseResult(test, "passed")


def new_baselines(ratchets: Sequence[Ratchet], report: SuiteReport, baselines: Mapping[str, float]) -> dict[str, float]:
    """A baseline never loosens, so small losses cannot add up. A gain within the tolerance may be luck."""
    found = {}
    for ratchet in ratchets:
        test = id_of(ratchet)
        value, old = number_in(report.readings.get(test, "")), baselines.get(test)
        if value is not None and (old is None or -_loss(ratchet, old, value) > _slack(ratchet, old)):
            found[test] = value
    return found


def _loss(ratchet: Ratchet, baseline: float, value: float) -> float:
    return value - baseline if ratchet.better == "lower" else baseline - value


def _slack(ratchet: Ratchet, baseline: float) -> float:
    amount = float(ratchet.tolerance.removesuffix("%"))
    return abs(baseline) * amount / 100 if ratchet.tolerance.endswith("%") else amount
