"""Replays the merges that conflicted in a repository's history, and compares each resolution with its author's.

The gate's own rules run as they do in the gate. mergiraf and weave-driver are tried too, if they are on PATH.
"""

import argparse
import shutil
import subprocess
import tempfile
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from orchestrator.config.merge import MergeSettings
from orchestrator.upstream.conflicts import Method, resolve
from orchestrator.upstream.repository import Merge, Repository, Sides

# As git would call them, in a folder with the three versions. Each leaves its result in `ours`.
PROGRAMS = {
    "mergiraf": ["mergiraf", "merge", "--git", "base", "ours", "theirs", "--path-name"],
    "weave": ["weave-driver", "base", "ours", "theirs", "7"],
}
Files = Mapping[str, bytes | None]


def by_program(repository: Repository, command: list[str], path: str, sides: Sides) -> bytes | None:
    with tempfile.TemporaryDirectory() as scratch:
        for name, blob in sides._asdict().items():
            Path(scratch, name).write_bytes(repository.git.raw("cat-file", "blob", blob) if blob else b"")
        program = [shutil.which(command[0]) or "", *command[1:], path]
        done = subprocess.run(program, cwd=scratch, env={"HOME": scratch}, capture_output=True)
        return None if done.returncode else Path(scratch, "ours").read_bytes()


def resolutions(repository: Repository, onto: str, merge: Merge, programs: list[str]) -> dict[str, Files]:
    """By each way, the conflicting files. None stands for one that it left."""
    found = resolve(repository, MergeSettings(regenerate=False), onto, merge)
    own: Files = {p: repository.read(found.merge.tree, p) if p in found.resolved else None for p in merge.conflicts}
    ways = {"Keeping both sides' new lines": own}
    for name in programs:
        tried = (p for p in merge.conflicts if p in found.resolved or found.to_try.get(p) is Method.SYNTAX)
        alone = {path: by_program(repository, PROGRAMS[name], path, merge.sides[path]) for path in tried}
        ways[f"{name} alone"] = {path: alone.get(path) for path in merge.conflicts}
        ways[f"Both sides' new lines, then {name}"] = {path: own[path] or alone.get(path) for path in merge.conflicts}
    return ways


def likeness(ours: Files, authors: Files) -> str:
    def lines(files: Files) -> list[list[bytes]]:
        return [sorted(filter(None, map(bytes.strip, (content or b"").splitlines()))) for content in files.values()]

    if None in ours.values():
        return "left"
    return "same" if ours == authors else "reordered" if lines(ours) == lines(authors) else "different"


def replay(repository: Repository, programs: list[str]) -> dict[str, Counter[str]]:
    counts: dict[str, Counter[str]] = {}
    for line in repository.git("rev-list", "--parents", "--min-parents=2", "--max-parents=2", "HEAD").splitlines():
        commit, onto, merged = line.split()
        if (merge := repository.merge(onto, merged)).conflicts:
            authors = {path: repository.read(commit, path) for path in merge.conflicts}
            for way, files in resolutions(repository, onto, merge, programs).items():
                counts.setdefault(way, Counter())[likeness(files, authors)] += 1
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="+", metavar="REPOSITORY", help="a folder or a URL, which is cloned")
    programs = [name for name, command in PROGRAMS.items() if shutil.which(command[0])]
    for source in parser.parse_args().repositories:
        with tempfile.TemporaryDirectory() as scratch:
            subprocess.run(["git", "clone", "--quiet", "--bare", "--", source, scratch], check=True)
            repository = Repository(Path(scratch))
            print(f"\n{source} at {repository.resolve('HEAD')}\n")
            print("| Way | Conflicted | Resolved | As the author did | Other order or spacing | Other lines |")
            print("| --- " * 6 + "|")
            for way, found in replay(repository, programs).items():
                figures = (found.total() - found["left"], found["same"], found["reordered"], found["different"])
                print(f"| {way} | {found.total()} | {' | '.join(map(str, figures))} |", flush=True)


if __name__ == "__main__":
    main()
