"""Feeds an XML report to a reader in pieces, within the limits that every XML format shares."""

from collections.abc import Iterator
from typing import BinaryIO
from xml.parsers import expat

from test_harness.reports import MAX_DEPTH, MAX_TESTS
from test_harness.results import Result, SuiteFailure

_CHUNK_BYTES = 1 << 18
_TAG_BYTES = 16 << 20
_BAD_CHARACTER = "; look there for a control code, a bare & or <, or text that is not in the declared encoding"


class XmlReader:
    """Hears of elements, and puts what it makes of them in `results`."""

    def __init__(self) -> None:
        self.results: list[Result] = []
        #: What went wrong outside any test.
        self.suite_error: str | None = None
        self.depth = self.count = 0

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        raise NotImplementedError

    def text(self, text: str) -> None:
        raise NotImplementedError

    def end(self, tag: str) -> None:
        raise NotImplementedError

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise SuiteFailure(f"the report nests elements more than {MAX_DEPTH} deep")

    def take(self) -> list[Result]:
        results, self.results = self.results, []
        return results

    def count_test(self, limit: int = MAX_TESTS) -> None:
        self.count += 1
        if self.count > limit:
            raise SuiteFailure(f"the report has more than {limit:,} tests; split the suite")


def read_xml(file: BinaryIO, reader: XmlReader) -> Iterator[Result]:
    parser = _parser()
    parser.StartElementHandler = reader.start
    parser.EndElementHandler = reader.end
    parser.CharacterDataHandler = reader.text
    fed = 0
    try:
        while chunk := file.read(_CHUNK_BYTES):
            parser.Parse(chunk)
            fed += len(chunk)
            if fed - parser.CurrentByteIndex > _TAG_BYTES:
                raise SuiteFailure(f"the report has a tag longer than {_TAG_BYTES >> 20} MB")
            yield from reader.take()
        parser.Parse(b"", True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        yield from reader.take()
        hint = _BAD_CHARACTER if expat.errors.XML_ERROR_INVALID_TOKEN in str(error) else ""
        raise SuiteFailure(f"the report is cut short or is not XML: {error}{hint}") from None
    yield from reader.take()
    if reader.suite_error is not None:
        raise SuiteFailure(f"the report has an error outside any test: {reader.suite_error}")


def root_tag(file: BinaryIO) -> str:
    """Empty if the start of the file has none. `read_xml` then says what is wrong."""
    tags: list[str] = []
    parser = _parser()
    parser.StartElementHandler = lambda tag, _: tags.append(tag)
    try:
        while not tags and file.tell() < _CHUNK_BYTES and (chunk := file.read(4096)):
            parser.Parse(chunk)
    except (expat.ExpatError, ValueError, LookupError):
        pass
    file.seek(0)
    return tags[0] if tags else ""


def _parser() -> "expat.XMLParserType":
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.EntityDeclHandler = parser.AttlistDeclHandler = _refuse_entities
    return parser


def _refuse_entities(*_: object) -> None:
    """Either can make a small file expand without end."""
    raise SuiteFailure("the report declares XML entities or attributes, which no test report needs")
