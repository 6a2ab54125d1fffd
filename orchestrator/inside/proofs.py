"""Tells which checks need not run, because a run of the whole suite has just done all that they would do."""

from __future__ import annotations

import os
import re
import shlex
from functools import lru_cache
from typing import NamedTuple

from test_harness.dependencies import is_command, prerequisites
from test_harness.selection import Patterns

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping, Sequence
    from typing import Any

    from test_harness.config import Suite

WITNESS_BYTES = 100_000  # Linux allows 128 kB in an argument, and the shell gets the command as one

_WORD = r"""[\w./:*=,+@%\[\]{}-]+|'[^']*'|"[^"$`\\]*\""""
_LAUNCHER = re.compile(r"(?:(?:uv|poetry) run )?(?:[\w./-]*/)?(?:python[\d.]* -m )?pytest(?= |\Z)")
#: pytest's options that change only what it prints, or how soon it stops after a failure.
_HARMLESS = re.compile(
    r"-[qvx]+|-r\w+|--(?:quiet|verbose|exitfirst|no-header|no-summary|disable-warnings)"
    r"|--(?:tb|color|maxfail|durations)=\w+|--junit-?xml=\{report\}"
)


class _Pytest(NamedTuple):
    launcher: str
    nodes: list[str]


def shown_by(results: Iterable[Mapping[str, Any]], commands: Sequence[str], suites: Sequence[Suite] = ()) -> set[str]:
    """The commands whose tests have all just passed. One that starts pytest also needs its `witnesses` to pass."""
    results = list(results)
    by_suite: dict[str | None, set[str]] = {}
    for result in results:
        by_suite.setdefault(result.get("suite"), set()).add(result["status"])
    # A suite that broke off may have left out any of its tests. Most commands' ids start with the name that failed.
    broken = {
        result["id"] for result in results if result["status"] == "failed" and result["id"] == result.get("suite")
    }
    broken -= {suite.name for suite in suites if is_command(suite) and not suite.runs_pytest}
    passed = [suite for suite in suites if by_suite.get(suite.name, {"failed"}) <= {"passed", "skipped"}]
    own = {suite.run for suite in passed if is_command(suite) and not suite.env and "{" not in suite.run}
    shown = {command for command in commands if command.strip() in own}
    shown |= _shown_pytest(results, commands, [suite for suite in suites if suite.name not in broken])
    return shown if broken else shown | _shown_harness(results, commands, by_suite)


def witnesses(shown: Iterable[str]) -> dict[str, list[str]]:
    """Commands that collect the checks' files as the checks would, each with the checks that it speaks for.

    The suite may start pytest another way: `python -m pytest` can import from the root, and `pytest` cannot.
    """
    found: dict[str, list[str]] = {}
    groups: dict[str, list[tuple[dict[str, None], list[str]]]] = {}
    for command in sorted(shown):
        if call := _pytest_call(command):
            batches = groups.setdefault(call.launcher, [({}, [])])
            if len(batches[-1][0]) * 250 > WITNESS_BYTES:  # no usual path is longer
                batches.append(({}, []))
            batches[-1][0].update(dict.fromkeys(map(_file_of, call.nodes)))
            batches[-1][1].append(command)
    for launcher, batches in groups.items():
        found |= {f"{launcher} --collect-only -q {shlex.join(files)}": commands for files, commands in batches}
    return found


def builds_for_itself(command: str, suites: Sequence[Suite]) -> bool:
    """A plain `harness TEST…` does, unless a suite relies on another's build."""
    return bool(_harness_tests(command)) and not any(prerequisites(suite, suites) for suite in suites)


def pytest_file(command: str) -> str | None:
    """The first file of a plain call of pytest."""
    call = _pytest_call(command)
    return _file_of(call.nodes[0]) if call and call.nodes else None


def follows_suites(command: str, suites: Sequence[Suite]) -> bool:
    """Whether it has to stay behind the suites that run whole, which may build what it tests."""
    return any(map(is_command, suites)) and not (builds_for_itself(command, suites) or pytest_file(command))


def _shown_harness(
    results: Sequence[Mapping[str, Any]], commands: Sequence[str], by_suite: Mapping[str | None, set[str]]
) -> set[str]:
    words = {command: tests for command in commands if (tests := _harness_tests(command))}
    named = Patterns({word for line in words.values() for word in line})
    statuses = {name: set(found) for name, found in by_suite.items()}
    for result in results if named else ():
        for word in named.matching(result["id"]):
            statuses.setdefault(word, set()).add(result["status"])
    return _all_passed(words, statuses, blockers=[r["id"] for r in results if r["status"] == "failed"])


def _shown_pytest(results: Sequence[Mapping[str, Any]], commands: Sequence[str], suites: Sequence[Suite]) -> set[str]:
    """Only for files and what is in them: the suite may have run just a part of a folder."""
    plain = {suite.name for suite in suites if _runs_whole_files(suite)}
    calls = ((command, _pytest_call(command)) for command in commands) if plain else ()
    words = {command: call.nodes for command, call in calls if call and call.nodes}
    statuses: dict[str | None, set[str]] = {}
    for result in results if words else ():
        if result.get("suite") in plain:
            test = result["id"]
            for node in (test, *(test[: found.start()] for found in re.finditer(r"::|\[", test))):
                statuses.setdefault(node, set()).add(result["status"])
    in_files = {command: nodes for command, nodes in words.items() if all(_file_of(n).endswith(".py") for n in nodes)}
    return _all_passed(in_files, statuses, blockers=())


def _all_passed(
    words: Mapping[str, Sequence[str]], statuses: Mapping[str | None, set[str]], blockers: Sequence[str]
) -> set[str]:
    """Each word needs a pass, and no failure within it or around it, such as that of its module."""
    around = Patterns(ids=blockers)
    sound = {word for word, found in statuses.items() if word and found - {"skipped"} == {"passed"}}
    return {command for command, line in words.items() if all(w in sound and not around.cover(w) for w in line)}


def _runs_whole_files(suite: Suite) -> bool:
    """And as a plain call would, with no filter, option or variable of its own."""
    if suite.preset != "pytest" or suite.env:
        return False
    call = _pytest_call(suite.run or "pytest")
    return call is not None and not any("::" in node for node in call.nodes)


def _harness_tests(command: str) -> list[str]:
    program, *words = _words(command) or [""]
    tests = [word for word in words if word not in ("--full", "--json")]
    is_plain = program == "harness" and words[:1] not in (["show"], ["split"])
    return tests if is_plain and all(re.match(r"\w", test) for test in tests) else []


@lru_cache(maxsize=1 << 16)
def _pytest_call(command: str) -> _Pytest | None:
    if not (launcher := _LAUNCHER.match(command := command.strip())):
        return None
    if (words := _words(command[launcher.end() :])) is None:
        return None
    nodes = [word for word in words if not _HARMLESS.fullmatch(word)]
    if not all(re.match(r"\w|\.", node) for node in nodes):
        return None
    return _Pytest(launcher[0], [os.path.normpath(_file_of(node)) + node[len(_file_of(node)) :] for node in nodes])


@lru_cache(maxsize=1 << 16)
def _words(text: str) -> list[str] | None:
    """None if a shell would see more in it than words."""
    if not re.fullmatch(rf"(?:(?:{_WORD})(?: +|\Z))*", text := text.strip()):
        return None
    return [word[1:-1] if word[0] in "'\"" else word for word in re.findall(_WORD, text)]


def _file_of(node: str) -> str:
    return node.partition("::")[0]
