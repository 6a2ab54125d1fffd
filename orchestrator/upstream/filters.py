"""Files under a clean filter, such as git-crypt's. A sandbox lacks the filter, so its files would land in the clear."""

import json
import os
import posixpath
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

from orchestrator.text import one_line
from orchestrator.upstream import attributes, lfs
from orchestrator.upstream.repository import Change, Repository

_FILE = "filters.json"  # in the upstream: those that the user's files named when they were last taken in


def filters_in(repository: Repository, files: Mapping[str, tuple[str, str]]) -> dict[str, str]:
    """Each that these files' attributes name, with the first pattern that has it."""
    blobs = {path: blob for path, (_, blob) in files.items() if posixpath.basename(path) == attributes.FILE_NAME}
    contents, found = repository.blobs(blobs.values()), dict[str, str]()
    for path, blob in blobs.items():
        for line in _filter_lines(contents.get(blob, b"")):
            for name in re.findall(r"\sfilter=(\S+)", line):
                found.setdefault(name, posixpath.join(posixpath.dirname(path), line.split()[0].lstrip("/")))
    return found


def remember(repository: Repository, filters: Mapping[str, str]) -> None:
    draft = repository.git.directory / f"{_FILE}.{os.getpid()}"
    draft.write_text(json.dumps(filters))
    draft.replace(repository.git.directory / _FILE)


def remembered(repository: Repository) -> dict[str, str]:
    file = repository.git.directory / _FILE
    return dict(json.loads(file.read_text())) if file.exists() else {}


def closed(repository: Repository, allowed: Collection[str]) -> dict[str, str]:
    """Those under which agents may write nothing. No program can tell which of them encrypt."""
    return {
        name: pattern
        for name, pattern in remembered(repository).items()
        if name != lfs.FILTER and not any(fnmatchcase(name, one) for one in allowed)
    }


def notice(name: str, pattern: str) -> str:
    return (
        f"{one_line(pattern)} is under the git filter `{one_line(name)}`, which sandboxes lack. Agents see these files "
        "as git stores them, and cannot add or change one. If the filter does not encrypt, list it in `allow_filters`."
    )


def problem_with(
    repository: Repository, allowed: Collection[str], tip: str, commit: str, work: Sequence[Change]
) -> str | None:
    """Every commit counts, since a file that a later one removes would still be in the branch's history."""
    if not (names := closed(repository, allowed)):
        return None
    for change in (change for change in work if posixpath.basename(change.path) == attributes.FILE_NAME):
        contents = repository.blobs(filter(None, (change.before, change.after)))
        before, after = (_filter_lines(contents.get(blob or "", b"")) for blob in (change.before, change.after))
        if before != after:
            return f"{one_line(change.path)} says which files are filtered, and only the user may change those lines."
    options = ("-z", "-c", "--format=", "--name-only", "--no-renames", "--diff-filter=d")
    written = set(repository.git("log", *options, commit, f"^{tip}").split("\0")) - {""}
    written |= {change.path for change in work if change.after}
    for path, name in sorted(attributes.attribute_of(repository, tip, "filter", written).items()):
        if name in names:
            return (
                f"{one_line(path)} is under the git filter `{one_line(name)}`, which may encrypt, and which only the "
                "user has. Rewrite your commits so that none of them adds or changes that file, or `task ask`."
            )
    return None


def _filter_lines(content: bytes) -> list[str]:
    lines: Iterable[str] = (line.strip() for line in content.decode("utf-8-sig", errors="replace").splitlines())
    return [line for line in lines if re.search(r"\s[-!]?filter\b", line) and not line.startswith("#")]
