"""The `.harness/` folder, and the log that each run writes there."""

import itertools
from pathlib import Path

from test_harness.files import open_regular, replace_file
from test_harness.output import Excerpt

STATE = Path(".harness")

_LOGS_KEPT = 10
_STREAM_BYTES = 16 << 20
_LOG_BYTES = 256 << 20

#: A run's number, and the offset and length of a passage in its log.
Place = tuple[int, int, int]


def state_folder(*names: str) -> Path:
    """A folder for harness's own files, which git does not see."""
    folder = STATE.joinpath(*names)
    folder.mkdir(parents=True, exist_ok=True)
    if not (STATE / ".gitignore").is_file():
        replace_file(STATE / ".gitignore", b"*\n")
    return folder


class Log:
    """What the commands of one run printed, and the detail of each failure."""

    def __init__(self) -> None:
        names = (path.stem.removeprefix("run-") for path in state_folder().glob("run-*.log"))
        earlier = sorted(int(name) for name in names if name.isdecimal())
        for number in earlier[: 1 - _LOGS_KEPT]:
            _path(number).unlink(missing_ok=True)
        for self._number in itertools.count(max(earlier, default=0) + 1):
            try:
                self._file = _path(self._number).open("xb")
            except FileExistsError:
                continue
            break
        self.path = _path(self._number)
        self._streamed = 0
        self._overflow = Excerpt(head=0)

    def heading(self, title: str) -> None:
        if self._overflow.size:
            self._file.write(self._overflow.text().encode())
            self._overflow = Excerpt(head=0)
        self._streamed = 0
        self._file.write(f"\n==== {title}\n".encode(errors="replace"))

    def stream(self, chunk: bytes) -> None:
        """Add a command's output. Of a flood, the start and the end are kept."""
        self._streamed += len(chunk)
        if self._streamed > _STREAM_BYTES or self._file.tell() > _LOG_BYTES:
            self._overflow.write(chunk)
        else:
            self._file.write(chunk)
            self._file.flush()

    def record(self, title: str, detail: str) -> Place:
        self.heading(title)
        offset = self._file.tell()
        data = detail.encode(errors="replace") if offset < _LOG_BYTES else b""
        return self._number, offset, self._file.write(data)

    def close(self) -> None:
        self.heading("end")
        self._file.close()


def read_passage(place: Place) -> str | None:
    """What was recorded there, unless that log has since been removed."""
    number, offset, length = place
    try:
        with open_regular(_path(number)) as file:
            file.seek(offset)
            return file.read(length).decode(errors="replace")
    except OSError:
        return None


def _path(number: int) -> Path:
    return STATE / f"run-{number}.log"
