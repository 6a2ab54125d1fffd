"""Task lists in the user's work tree: which there are, and what one holds."""

from contextlib import suppress
from pathlib import Path

from orchestrator.config.task_list import MAX_BYTES, unlinked_tasks
from orchestrator.errors import SetupError
from test_harness.json_text import JsonError, read_json

#: Files that are a task list by their name, even one that cannot be read. Of several folders, the last goes first.
_LISTS = (
    "feature_list.json",
    "prd.json",
    "tasks.json",
    ".taskmaster/tasks/tasks.json",
    "tasks/tasks.json",
    ".beads/issues.jsonl",
    "specs/*/tasks.md",
    ".specify/specs/*/tasks.md",
    ".kiro/specs/*/tasks.md",
    "openspec/changes/*/tasks.md",
    "scripts/ralph/prd.json",
    ".ralph/fix_plan.md",
    ".ralph/@fix_plan.md",
    "fix_plan.md",
    "@fix_plan.md",
)
#: Names that other files have too, in any case of letters. They count only if they hold tasks.
_MAYBE: tuple[str, ...] = ("tasks.md", "todo.md", "implementation_plan.md", "plan.md", "prd.md", "fix_plan.md")
_MAYBE += ("tasks.yaml", "tasks.yml", "prd.yaml", "issues.json", "issues.jsonl", "features.json")
_MAYBE += ("feature_list.json", "prd.json", "tasks.json")


def lists_in(root: Path) -> list[str]:
    """Their paths: first those with open tasks, then those that cannot be read, and then the finished ones."""
    sure = [file for pattern in _LISTS for file in sorted(root.glob(pattern), reverse=True) if file.is_file()]
    near = [file for folder in (root, root / "docs") if folder.is_dir() for file in sorted(folder.iterdir())]
    ranks: dict[str, int] = {}
    for file in (*sure, *(file for name in _MAYBE for file in near if file.name.lower() == name)):
        path = file.relative_to(root).as_posix()
        try:
            tasks = unlinked_tasks(read_list(root, path) or b"", path, current_tag(root, path))
        except SetupError:
            ranks |= {path: 1} if file in sure else {}
        else:
            ranks |= {path: 2 * all(task.marked_done for task in tasks)} if tasks or file in sure else {}
    return sorted(ranks, key=ranks.__getitem__)


def read_list(root: Path, path: str) -> bytes | None:
    """None only if there is nothing at that path."""
    file = root / path
    try:
        if file.is_file():
            with file.open("rb") as content:
                return content.read(MAX_BYTES + 1)  # enough to be refused by
        if file.is_dir():
            raise SetupError(f"{path} is a folder, and a task list is one file. Set `tasks` to that file's path.")
        if file.exists():
            raise SetupError(f"{path} is not a regular file. Put the task list there, or change `tasks`.")
        for step in (Path(path), *Path(path).parents[:-1]):
            if (link := root / step).is_symlink() and not link.exists():
                raise SetupError(
                    f"{step} is a link to {link.readlink()}, which leads nowhere. Mend or remove the link."
                )
    except OSError as error:
        raise SetupError(f"{path} cannot be read: {error.strerror}. Check its path and permissions.") from None
    return None


def current_tag(root: Path, path: str) -> str | None:
    """The tag that `task-master use-tag` has chosen, if this is Task Master's list."""
    if (folder := (root / path).parent.parent).name == ".taskmaster":
        with suppress(OSError, JsonError):
            state = read_json((folder / "state.json").read_bytes())
            return tag if isinstance(state, dict) and isinstance(tag := state.get("currentTag"), str) else None
    return None
