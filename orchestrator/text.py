"""Makes text from agents and users safe to show."""

import os
from contextlib import suppress
from pathlib import Path

from test_harness import output


def printable(text: str) -> str:
    """Drop everything that a terminal would obey, keeping newlines and tabs."""
    return output.plain(text)


def one_line(text: str, limit: int = 200) -> str:
    line = output.one_line(text[: limit * 8])
    return line if len(line) <= limit else line[: limit - 1] + "…"


def last_lines(text: str, count: int = 8) -> str:
    lines = [one_line(line) for line in text.splitlines() if line.strip()]
    return "\n".join(lines[-count:])


def file_tail(path: Path, size: int) -> str:
    """Empty if the file has been tidied away."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - size))
        return file.read(size).decode(errors="replace")
    return ""


def last_commands(log: Path, count: int) -> list[str]:
    """In a session's log, an agent CLI's commands are the lines that start with `$`."""
    return [line[2:] for line in file_tail(log, 16 * 1024).splitlines() if line.startswith("$ ")][-count:]


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"


def dollars(usd: float) -> str:
    return f"${usd:.4f}" if 0 < usd < 0.01 else f"${usd:,.2f}"


def size(amount: float) -> str:
    return f"{amount / 2**30:,.1f} GB" if amount >= 2**30 else f"{max(1, amount / 2**20):.0f} MB"
