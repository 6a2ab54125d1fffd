"""Tells a report's format from its content, and reads it."""

import os
from collections.abc import Iterator
from typing import BinaryIO

from test_harness.files import READ_LIMIT
from test_harness.json_text import JsonError, read_json
from test_harness.reports import FORMATS
from test_harness.reports.ctrf import read_ctrf
from test_harness.reports.dotnet import READERS
from test_harness.reports.junit import Namer, read_junit
from test_harness.reports.xml_stream import read_xml, root_tag
from test_harness.results import Result, SuiteFailure


def first_character(file: BinaryIO) -> bytes:
    """In UTF-8 or UTF-16, past any white space."""
    start = file.read(256).lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")
    file.seek(0)
    return start[:1]


def read_any_xml(file: BinaryIO, namer: Namer) -> Iterator[Result]:
    root, is_empty = root_tag(file), True
    for result in read_xml(file, READERS[root](namer)) if root in READERS else read_junit(file, namer):
        is_empty = False
        yield result
    if is_empty and root not in (*READERS, "testsuites", "testsuite"):
        raise SuiteFailure(f"the report is XML that starts with <{root}>; write {FORMATS}")


def read_any_json(file: BinaryIO, namer: Namer) -> Iterator[Result]:
    return read_ctrf(json_in(file), namer)


def json_in(file: BinaryIO) -> object:
    if os.fstat(file.fileno()).st_size > READ_LIMIT:
        raise SuiteFailure(f"the report is JSON of more than {READ_LIMIT >> 20} MB; split the suite")
    file.seek(0)
    try:
        return read_json(file.read(), unique_keys=False)
    except JsonError as error:
        raise SuiteFailure(f"the report is cut short or is not JSON: {error}") from None
