"""What a case should print and how it should exit: from a file, its comments, a table or an oracle."""

import json
import os
from contextlib import suppress
from hashlib import blake2b
from typing import NamedTuple
from unicodedata import normalize

from test_harness.config import AnyExit, Cases, Source
from test_harness.files import READ_LIMIT, describe, read_regular, replace_file
from test_harness.json_text import JsonError, read_json
from test_harness.log import state_folder
from test_harness.output import Excerpt
from test_harness.reasons import why_it_ended
from test_harness.results import SuiteFailure
from test_harness.selection import matches
from test_harness.suites.case import Case, CaseFailure, crashed
from test_harness.suites.comments import Pieces, read_comments
from test_harness.templates import fill

_EXIT_KEYS = ("exit", "exit_code", "return_code")


class Expectation(NamedTuple):
    #: None when any output will do.
    stdout: bytes | None
    exit: int | AnyExit = 0
    #: None when any will do.
    stderr: Pieces | None = None


class Expectations:
    def __init__(self, rules: Cases) -> None:
        self._exits = rules.exits
        self._comments = rules.comments
        self._source = rules.expect[0] if rules.expect else None
        self._argument = rules.expect[1] if rules.expect else ""
        self._table = _read_table(self._argument) if self._source is Source.TABLE else {}

    def of(self, case: Case) -> Expectation:
        by_glob = next((status for glob, status in self._exits if matches(glob, case.path)), None)
        if self._comments:
            return self._by_rules(case, by_glob)
        found = self._look_up(case)
        if found is not None:
            return found if by_glob is None else found._replace(exit=by_glob)
        if by_glob in (None, 0, AnyExit.ANY):
            if self._source is Source.FILE:
                raise CaseFailure(f"its expected output is missing: {fill(self._argument, case.values)}")
            if self._source is Source.TABLE:
                raise CaseFailure(f"it has no entry in {self._argument}")
            if self._source is Source.COMMENT:
                return Expectation(b"", by_glob or 0)
        return Expectation(None, by_glob or 0)

    def _by_rules(self, case: Case, by_glob: int | AnyExit | None) -> Expectation:
        """A case that `exit` expects to fail need not say what it prints."""
        stdout, stderr, status = read_comments(read_regular(case.path), self._comments)
        if by_glob not in (None, 0, AnyExit.ANY):
            stdout, stderr = stdout or None, None if stderr == ("",) else stderr
        return Expectation(stdout, status if by_glob is None else by_glob, stderr)

    def _look_up(self, case: Case) -> Expectation | None:
        if self._source is Source.FILE:
            with suppress(FileNotFoundError):
                return Expectation(read_regular(fill(self._argument, case.values)))
        elif self._source is Source.COMMENT:
            return _from_comments(read_regular(case.path), self._argument)
        elif self._source is Source.TABLE:
            beside_table = os.path.relpath(case.path, os.path.dirname(self._argument) or ".")
            keys = (case.path, beside_table, os.path.basename(case.path), case.values["stem"])
            spellings = (spelling for key in keys for spelling in (key, normalize("NFC", key)))
            return next((self._table[key] for key in spellings if key in self._table), None)
        elif self._source is Source.ORACLE:
            return _from_oracle(case, self._argument)
        return None


def _from_comments(source: bytes, comment: str) -> Expectation | None:
    marker = comment.encode(errors="replace")
    lines = [line.partition(marker)[2].removeprefix(b" ") for line in source.splitlines() if marker in line]
    if not lines and any(comment.encode(wide, "replace") in source for wide in ("utf-16-le", "utf-16-be")):
        raise CaseFailure("its comments are in UTF-16; save the case as UTF-8")
    return Expectation(b"\n".join(lines) + b"\n") if lines else None


def _read_table(path: str) -> dict[str, Expectation]:
    try:
        table = read_json(read_regular(path))
    except OSError as error:
        raise SuiteFailure(f"cannot read {describe(error)}") from None
    except JsonError as error:
        raise SuiteFailure(f"{path} is not valid JSON: {error}") from None
    if not isinstance(table, dict):
        raise SuiteFailure(f"{path} must be a JSON object with an entry for each case")
    entries = {key: _table_entry(entry, f"{path}: {key!r}") for key, entry in table.items()}
    # macOS writes the accents in a file's name apart, and Windows writes its folders with backslashes.
    return {normalize("NFC", key).replace("\\", "/"): entry for key, entry in entries.items()} | entries


def _table_entry(entry: object, place: str) -> Expectation:
    fields = {"stdout": entry} if isinstance(entry, str) else entry
    if isinstance(fields, dict) and fields and fields.keys() <= {"stdout", *_EXIT_KEYS}:
        stdout = fields.get("stdout")
        status = next((fields[key] for key in _EXIT_KEYS if key in fields), 0)
        if isinstance(stdout, str | None) and type(status) is int:
            return Expectation(None if stdout is None else stdout.encode(errors="replace"), status)
    raise SuiteFailure(f'{place} must be the output as a string, or like {{"stdout": "text", "exit": 0}}')


def _from_oracle(case: Case, command: str) -> Expectation:
    """What the known-good command does with the case, kept for as long as command, case and input stay the same."""
    inputs = [blake2b(read_regular(path)).hexdigest() for path in (case.path, case.stdin) if path]
    key = json.dumps([command, case.job.suite.env, case.path, inputs])
    cached = state_folder("oracle") / blake2b(key.encode(), digest_size=16).hexdigest()
    with suppress(OSError, ValueError):
        status, _, output = read_regular(cached).partition(b"\n")
        return Expectation(output, int(status))
    stdout = Excerpt(head=READ_LIMIT)
    end, stderr = case.run(command, stdout)
    if crashed(end, stderr, may_exit_high=end.status not in (126, 127)):
        raise CaseFailure(f"the oracle failed: {why_it_ended(end, stderr)}", stderr)
    if not stdout.is_whole:
        raise CaseFailure(f"the oracle printed more than {READ_LIMIT >> 20} MB")
    replace_file(cached, b"%d\n" % end.status + stdout.head)
    return Expectation(bytes(stdout.head), end.status)
