"""A session's log: readable, free of escape sequences, and capped. A CLI's raw events are kept beside it."""

from pathlib import Path

from orchestrator.agents.cli import AgentCli, Reading
from orchestrator.agents.command import Command
from orchestrator.text import last_lines, printable

MAX_LINE = 4 * 1024**2
TAIL = 2000


class Transcript:
    def __init__(self, path: Path, cli: AgentCli, max_bytes: int) -> None:
        self.result: Reading | None = None
        self.announced = 0.0  # by the latest event, in seconds
        self._path, self._cli, self._room = path, cli, max_bytes
        self._unfinished = b""
        self._tail = ""

    @property
    def is_full(self) -> bool:
        return self._room <= 0

    @property
    def tail(self) -> str:
        return last_lines(self._tail, 4)

    def remark(self, text: str) -> None:
        """A line from the supervisor."""
        _append(self._path, f"[swarm] {printable(text)}\n".encode())

    def feed(self, chunk: bytes) -> None:
        chunk = chunk[: max(0, self._room)]
        self._room -= len(chunk)
        lines, newline, self._unfinished = (self._unfinished + chunk).rpartition(b"\n")
        if newline:
            self._write(lines)
        if len(self._unfinished) > MAX_LINE:
            self.flush()

    def flush(self) -> None:
        if self._unfinished:
            self._write(self._unfinished)
            self._unfinished = b""

    def _write(self, lines: bytes) -> None:
        text = lines.decode(errors="replace")
        if self._cli.prints_events:
            _append(self._path.with_suffix(".jsonl"), lines + b"\n")
        if not isinstance(self._cli, Command):  # its lines read as they are, and a flood of them must stay cheap
            readings = [self._cli.read(line) for line in text.split("\n")]
            self.result = next((reading for reading in reversed(readings) if reading.is_result), self.result)
            self.announced = max(reading.announces for reading in readings)
            if not (text := "\n".join(reading.text for reading in readings if reading.text)):
                return
        text = printable(text) + "\n"
        self._tail = (self._tail + text)[-TAIL:]
        _append(self._path, text.encode())


def _append(path: Path, data: bytes) -> None:
    path.parent.mkdir(exist_ok=True)  # the user may tidy logs away during a run
    with path.open("ab") as file:
        file.write(data)
