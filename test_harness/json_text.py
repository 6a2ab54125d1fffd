"""Reads JSON that people wrote, to a limited depth, and words what is wrong with it."""

import json

MAX_DEPTH = 500

_TOO_DEEP = f"it nests too deeply: more than {MAX_DEPTH} levels. Flatten it."


class JsonError(ValueError):
    """The cause and the remedy, to follow the file's name."""


def read_json(content: bytes, *, unique_keys: bool = True) -> object:
    if not content.strip(b"\xef\xbb\xbf \t\r\n"):
        raise JsonError("it is empty.")
    try:
        document = json.loads(content, object_pairs_hook=_unambiguous if unique_keys else None)
    except JsonError:
        raise
    except json.JSONDecodeError as error:
        raise JsonError(
            f"line {error.lineno}, column {error.colno}: {error.msg}, at {error.doc[error.pos : error.pos + 12]!r}. "
            "Write plain JSON: straight double quotes, no comments, no trailing commas, no code fence."
        ) from None
    except UnicodeDecodeError:
        raise JsonError("it is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise JsonError(_TOO_DEEP) from None
    except ValueError:
        raise JsonError("it holds a number with thousands of digits. Put that in quotes.") from None
    _check_depth(document)
    return document


def _unambiguous(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """`json` would keep the last of two values without a word."""
    found = dict(pairs)
    for key, value in pairs if len(found) < len(pairs) else ():
        if found[key] is not value and found[key] != value:
            raise JsonError(f"the key {key[:80]!r} is given twice in one object, with different values. Keep one.")
    return found


def _check_depth(document: object) -> None:
    level = [document]
    for _ in range(MAX_DEPTH + 1):
        nested = [value for value in level if isinstance(value, (dict, list))]
        if not nested:
            return
        level = [inner for value in nested for inner in (value.values() if isinstance(value, dict) else value)]
    raise JsonError(_TOO_DEEP)
