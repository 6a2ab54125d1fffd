"""Runs inside pytest, on the project's Python: applies harness's selection, and reports each test as it ends.

It needs no more than Python 3.8 and pytest 7.
Events are JSON lists, one a line, written at once so that a crash loses none.
"""

from __future__ import annotations

import json
import os
import re
from hashlib import blake2b
from pathlib import Path
from typing import Any

import pytest

from .schedule import Shard
from .selection import Selection

_DETAIL_CHARACTERS = 8000


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--harness", help="the folder through which harness and its plugin talk")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(_Plugin(config, Path(config.getoption("harness"))))


class _Plugin:
    def __init__(self, config: pytest.Config, folder: Path) -> None:
        self._root, selection, shard, first = json.loads((folder / "selection.json").read_text())
        self._selection = Selection.from_json(selection)
        self._shard = Shard(*shard)
        self._ranks = {file: rank for rank, file in enumerate(first)}
        self._events = os.open(folder / "events", os.O_WRONLY | os.O_APPEND)
        self._prefix = os.path.relpath(config.rootpath, self._root)
        # Under xdist the workers collect, and the controller hears of every result.
        self._is_worker = hasattr(config, "workerinput")
        self._reports: dict[str, list[pytest.TestReport]] = {}
        self._modules_reported: set[str] = set()

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        named = self._selection.named
        path = os.path.relpath(collection_path, self._root)
        unwanted = named is not None and not named.reach(path)
        unwanted = unwanted or (not self._shard.holds(path) and collection_path.is_file())
        return True if unwanted and collection_path.name != "__init__.py" else None

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        if not self._selection.is_everything:
            for item in items:
                self._emit("collected", self._id(item.nodeid))
            items[:] = [item for item in items if self._selection.wants(self._id(item.nodeid))]
        if self._shard.total > 1:  # a file that the command names is collected in any case
            items[:] = [item for item in items if self._shard.holds(self._file(item))]
        if self._ranks:
            items.sort(key=lambda item: self._ranks.get(self._file(item), len(self._ranks)))

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        for item in session.items:
            if fingerprint := _fingerprint(item):
                self._emit("case", self._id(item.nodeid), fingerprint)
        self._emit("planned", len({item.nodeid for item in session.items}))

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed and not self._is_worker and report.nodeid not in self._modules_reported:
            self._modules_reported.add(report.nodeid)
            self._emit("module", self._id(report.nodeid), report.outcome, 0, "", _detail(report))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        if not self._is_worker:
            self._emit("started", self._id(nodeid))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._is_worker:
            return
        if report.when == "setup":  # each attempt at a test starts afresh
            self._reports.pop(report.nodeid, None)
        self._reports.setdefault(report.nodeid, []).append(report)
        if report.when in ("setup", "call"):
            return
        reports = self._reports.pop(report.nodeid)
        if _is_retried(reports):
            return
        own = [each for each in reports if not hasattr(each, "context")]  # the rest are subtests
        test, seconds = self._id(report.nodeid), sum(each.duration for each in own)
        if failure := next((each for each in reports if each.failed), None):
            crash = getattr(failure.longrepr, "reprcrash", None)
            message = crash.message.strip()[:2000] if crash else ""
            self._emit("test", test, "failed", seconds, message, _detail(failure))
        else:
            self._emit("test", test, "skipped" if any(each.skipped for each in own) else "passed", seconds, "", "")

    def pytest_sessionfinish(self) -> None:
        if not self._is_worker:
            self._emit("finished")

    def _id(self, nodeid: str) -> str:
        """The node id from the project's root, which need not be pytest's."""
        path, separator, rest = nodeid.partition("::")
        return os.path.normpath(os.path.join(self._prefix, path)) + separator + rest

    def _file(self, item: pytest.Item) -> str:
        return self._id(item.nodeid).partition("::")[0]

    def _emit(self, *event: Any) -> None:
        os.write(self._events, json.dumps(event).encode() + b"\n")


def _is_retried(reports: list[pytest.TestReport]) -> bool:
    """pytest-rerunfailures marks the failure of an attempt that is not the last, and flaky withholds it."""
    is_withheld = all(each.passed and each.when != "call" for each in reports)
    return is_withheld or any(str(each.outcome) == "rerun" for each in reports)


def _fingerprint(item: pytest.Item) -> str | None:
    """A digest of the arguments, for a case whose id has a number in it and so may only tell its position."""
    call = getattr(item, "callspec", None)
    if call is None or not re.search(r"\d", call.id):
        return None
    try:
        arguments = re.sub(r" at 0x\w+", "", _steady_repr(sorted(call.params.items())))
    except Exception:  # the project's own `__repr__`, or a list that holds itself
        return None
    return blake2b(arguments.encode(errors="replace"), digest_size=6).hexdigest()


def _steady_repr(value: object) -> str:
    """A set's own order differs from one process to the next."""
    if isinstance(value, (set, frozenset)):
        return f"{{{', '.join(sorted(map(_steady_repr, value)))}}}"
    if isinstance(value, dict):
        return f"dict{_steady_repr(list(value.items()))}"
    if isinstance(value, (list, tuple)):
        return f"{type(value).__name__}({', '.join(map(_steady_repr, value))})"
    return repr(value)


def _detail(report: pytest.TestReport | pytest.CollectReport) -> str:
    sections = [f"--- {title}\n{_ends(text)}" for title, text in report.sections[:6]]
    return "\n".join([_ends(report.longreprtext), *sections])


def _ends(text: str) -> str:
    half = _DETAIL_CHARACTERS // 2
    return text if len(text) <= _DETAIL_CHARACTERS else f"{text[:half]}\n…\n{text[-half:]}"
