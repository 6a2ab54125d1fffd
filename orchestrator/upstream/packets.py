"""git's packet lines: four hex digits of length, then the data. `0000` ends a section."""

FLUSH = b"0000"
MAX_DATA = 65515


def packet(data: str | bytes) -> bytes:
    payload = data.encode(errors="replace") if isinstance(data, str) else data
    return b"%04x%s" % (len(payload) + 4, payload)


def data_length(header: bytes) -> int | None:
    """How many bytes follow this header, or None at the end of a section."""
    length = int(header, 16)
    if 0 != length < 4:
        raise ValueError("not a git packet")
    return length - 4 if length else None
