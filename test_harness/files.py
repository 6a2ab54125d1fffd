"""Finds and reads files that tests control, any of which may be a pipe, a device or enormous."""

import errno
import os
import stat
from collections.abc import Iterable
from glob import iglob
from pathlib import Path
from typing import BinaryIO

from test_harness.selection import Patterns

READ_LIMIT = 64 << 20


def find_files(include: Iterable[str], exclude: Iterable[str] = ()) -> list[str]:
    """The regular files that the globs name, sorted, as paths from the current folder."""
    excluded = Patterns(exclude)
    found = {os.path.normpath(path) for glob in include for path in iglob(glob, recursive=True)}
    return sorted(path for path in found if path not in excluded and os.path.isfile(path))


def versions(glob: str) -> set[tuple[str, int]]:
    """Which files match and when each changed, to tell this run's reports from those left by another."""
    return {(path, os.lstat(path).st_ctime_ns) for path in iglob(glob, recursive=True)}


def open_regular(path: str | Path) -> BinaryIO:
    """Open a file to read. Anything that could block or never end is an `OSError`."""
    return open(_open(path)[0], "rb")


def read_regular(path: str | Path, limit: int = READ_LIMIT) -> bytes:
    descriptor, size = _open(path)
    try:
        if size > limit:
            raise OSError(errno.EFBIG, f"Larger than {limit >> 20} MB", str(path))
        return os.read(descriptor, size)
    finally:
        os.close(descriptor)


def _open(path: str | Path) -> tuple[int, int]:
    """A regular file's descriptor and size."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    status = os.fstat(descriptor)
    if not stat.S_ISREG(status.st_mode):
        os.close(descriptor)
        raise OSError(errno.EINVAL, "Not a regular file", str(path))
    return descriptor, status.st_size


def replace_file(path: Path, content: bytes) -> None:
    """Write a file whole or not at all, never through a link that stands in its place."""
    draft = path.with_name(f"{path.name}.{os.urandom(4).hex()}")
    with draft.open("xb") as file:
        file.write(content)
    draft.replace(path)


def describe(error: OSError) -> str:
    return f"{error.filename}: {error.strerror}" if error.filename else str(error)
