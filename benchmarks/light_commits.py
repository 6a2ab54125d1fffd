"""Makes a light agent's commits without a clone, by borrowing the upstream's objects."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

_STREAM = """\
commit refs/heads/work
committer {who}
data <<.
Do {task}
.
from {base}
M 644 inline {file}
data <<.
done {task}
.
commit refs/heads/work
mark :1
committer {who}
data <<.
Done: {task}
.
D {lock}

get-mark :1
reset refs/heads/work
"""


def file_of(task: str) -> str:
    return f"src/{task[-2]}/{task[-1]}/{task}.txt"


def commits_for(upstream: Path, agent: str, base: str, task: str, lock: str) -> tuple[str, bytes]:
    """The head and the pack of what `task done` sends: the work, and the lock's removal. The upstream is only read."""
    who = f"{agent} <{agent}@swarm.invalid> {int(time.time())} +0000"
    with tempfile.TemporaryDirectory() as objects:
        places = {"GIT_DIR": str(upstream), "GIT_ALTERNATE_OBJECT_DIRECTORIES": str(upstream / "objects")}
        head = subprocess.check_output(
            ["git", "-c", "fastimport.unpackLimit=0", "-c", "core.fsync=none", "fast-import", "--quiet", "--depth=0"],
            input=_STREAM.format(who=who, task=task, base=base, file=file_of(task), lock=lock),
            env={"PATH": os.environ["PATH"], "GIT_OBJECT_DIRECTORY": objects, **places},
            text=True,
        )
        return head.strip(), next(Path(objects).glob("pack/*.pack")).read_bytes()
