"""Files that would always look modified, because they were committed before their attributes asked for a conversion.

git is told to leave such a file's bytes alone, so an agent has nothing to discard and nothing to commit by accident.
"""

from __future__ import annotations

import re

from orchestrator.inside.workspace import git, own_file, quoted, read, write

_ATTRIBUTES = ("text", "eol", "crlf", "ident", "filter", "working-tree-encoding")
_VERBATIM = "-text !eol !crlf -ident !filter !working-tree-encoding"
_FILE = ".git/info/attributes"


def after_checkout(listing: str, previous: str) -> None:
    """`listing` is from `git ls-files -z --stage`. Only what is new since the `previous` commit is examined."""
    if ".gitattributes" not in listing:
        return
    changed = git("diff-tree", "-r", "-z", "--name-only", previous, "HEAD").split("\0") if previous else []
    if not previous or any(path.endswith(".gitattributes") for path in changed):
        changed = git("ls-files", "-z").split("\0")
    suspects = _converted(list({*changed, *read(own_file("verbatim")).split("\0")} - {""}))
    entries = (entry.partition("\t") for entry in (listing.split("\0") if suspects else ()))
    found = _differing(
        {path: header.split()[1] for header, _, path in entries if path in suspects and header[:3] == "100"}
    )
    write(own_file("verbatim"), "\0".join(found))
    if found:
        _leave_alone(found)
        git("checkout-index", "--force", "--index", "-z", "--stdin", input="".join(f"{path}\0" for path in found))


def excuse_untouched() -> bool:
    """For files that came later, as with a pull. True if a modified one has the very bytes that git stores."""
    fields = git("diff-files", "-z", "--diff-filter=M", check=False).split("\0")
    entries = ((header.split(), path) for header, path in zip(fields[::2], fields[1::2], strict=False))
    files = {path: header[2] for header, path in entries if header[0][1:] == header[1] and header[1][:3] == "100"}
    if found := sorted(files.keys() - _differing(files, "--no-filters")):
        _leave_alone(found)
        git("update-index", "-z", "--stdin", input="".join(f"{path}\0" for path in found))
    return bool(found)


def pattern_for(path: str) -> str:
    """In a file of attributes, it matches this path alone."""
    return quoted("/" + re.sub(r"[\\*?\[]", r"\\\g<0>", path))


def _converted(paths: list[str]) -> set[str]:
    """`text=auto` does not count, since it leaves alone what was committed with CRLF."""
    fields = git("check-attr", "-z", "--stdin", *_ATTRIBUTES, input="".join(f"{p}\0" for p in paths)).split("\0")
    rows = list(zip(fields[::3], fields[1::3], fields[2::3], strict=False))
    automatic = {path for path, name, value in rows if name == "text" and value == "auto"}
    return {
        path
        for path, name, value in rows
        if value not in ("unspecified", "unset") and not (path in automatic and name in ("text", "eol"))
    }


def _differing(files: dict[str, str], *options: str) -> list[str]:
    if not files:
        return []
    hashes = git("hash-object", *options, "--stdin-paths", input="".join(f"{quoted(p)}\n" for p in files), check=False)
    return [path for (path, blob), found in zip(files.items(), hashes.split(), strict=False) if found != blob]


def _leave_alone(paths: list[str]) -> None:
    write(_FILE, read(_FILE) + "".join(f"{pattern_for(path)} {_VERBATIM}\n" for path in paths))
