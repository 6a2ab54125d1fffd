"""The ways in which a checker can be silenced: through its settings, and by suppressions in the code."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from orchestrator.config import gitignore
from orchestrator.text import one_line
from test_harness.selection import Patterns


class _Language(NamedTuple):
    extensions: str
    #: Matches a folded file name.
    settings: str
    #: Matches a directive, up to where its codes begin.
    suppression: str
    #: The checkers' own parts of files that agents have to edit.
    sections: Mapping[str, tuple[str, ...]] = {}


_IN_INI = ("mypy", "flake8", "pylint", "pycodestyle", "pydocstyle")
_LANGUAGES = (
    _Language(
        "py pyi ipynb",
        r"\.?(?:mypy\.ini|ruff\.toml|flake8|pylintrc(?:\.toml)?|bandit)|pyrightconfig\.json|(?:ty|pyrefly)\.toml"
        r"|(?:mypy|flake8|pylint|ruff)\.py",
        r"#\s*(?:(?:type|pyright|ty|pyrefly):\s*ignore|(?i:(?:(?:ruff|flake8):\s*)?noqa)|ruff:\s*(?:disable|[\w-]*ignore)"
        r"|(?:mypy|pyright):|pylint:\s*(?:disable[\w-]*|skip-file)|nosec|isort:\s*(?:skip\w*|off))|@[\w.]*no_type_check",
        {
            "pyproject.toml": tuple(f"tool.{name}" for name in (*_IN_INI, "ruff", "pyright", "basedpyright", "ty")),
            "setup.cfg": _IN_INI,
            "tox.ini": _IN_INI,
        },
    ),
    _Language(
        "js jsx mjs cjs ts tsx mts cts vue svelte",
        r"[jt]sconfig.*\.json|\.eslint(?:rc.*|ignore)|eslint\.config\.\w+|eslint-suppressions\.json|biome\.jsonc?"
        r"|\.oxlintrc\.json",
        r"@ts-(?:ignore|nocheck|expect-error)|(?:es|ox)lint-disable[\w-]*|/\*\s*eslint\s|biome-ignore[\w-]*",
        {"package.json": ("eslintConfig", "eslintIgnore")},
    ),
    _Language(
        "rs",
        r"\.?clippy\.toml|(?:.*/)?\.cargo/config(?:\.toml)?",
        r"#!?\[\s*(?:cfg_attr\(.*,\s*)?(?:allow|expect|warn)\b",
        {"cargo.toml": ("lints", "workspace.lints")},
    ),
    _Language(
        "go", r"\.golangci\.\w+|staticcheck\.conf", r"//\s*(?:nolint|lint:(?:file-)?ignore|go:build ignore)|#nosec"
    ),
    _Language(
        "c h cc cpp cxx hpp hh m mm",
        r"\.clang-tidy|compile_flags\.txt",
        r'(?:#\s*pragma\s+|_Pragma\s*\(\s*")(?:\w+\s+(?:diagnostic\s+(?:ignored|warning)|system_header)'
        r"|warning\s*\(\s*(?:disable|suppress))|NOLINT\w*|cppcheck-suppress",
    ),
    _Language(
        "java kt cs",
        r"\.editorconfig|\.globalconfig|(?:checkstyle|detekt|spotbugs).*\.(?:xml|ya?ml)",
        r"@(?:file:)?Suppress\w*|#\s*pragma\s+warning\s+disable|#\s*nullable\s+disable|\bSuppressMessage\b",
    ),
    _Language("rb", r"\.rubocop.*\.yml", r"rubocop:\s*(?:disable|todo)"),
    _Language("sh bash", r"\.?shellcheckrc", r"shellcheck\s+disable"),
)
#: The list that follows a directive: in brackets, or with commas. Prose may come after it.
_CODES = re.compile(r"""\s*[\[(]([^\])]*)[\])]*|\s*[:=]?\s*("?[\w@/:=.-]+"?(?:\s*,\s*[\w@/:=.-]+|\s+[A-Z]+\d+)*)""")
_CODE = re.compile(r"[\w@/:=.-]+")


@dataclass(frozen=True)
class Checkers:
    """What the suites with `diagnostics` check."""

    globs: tuple[str, ...] = ()
    #: The files that their commands name, such as a script.
    named: tuple[str, ...] = ()
    #: Texts, one of which a new suppression has to hold.
    allowed: tuple[str, ...] = ()
    #: Whether a command goes through the `scripts` of `package.json`.
    runs_scripts: bool = False

    def covers(self, path: str) -> bool:
        """Any file in a checked language, since a tool also speaks of files beyond the globs, such as headers."""
        return _language_of(path) in self._languages

    def is_setting(self, name: str) -> bool:
        """Wherever it is, since one such file can extend another. The `name` is folded."""
        last = posixpath.basename(name)
        patterns = [language.settings for language in self._languages] + [r"\.ignore"] * bool(self.globs)
        return name in self.named or any(re.fullmatch(p, end, re.DOTALL) for p in patterns for end in (last, name))

    def sections_in(self, name: str) -> tuple[str, ...]:
        last = posixpath.basename(name)
        scripts = ["scripts"] if self.runs_scripts and last == "package.json" else []
        return (*scripts, *(section for language in self._languages for section in language.sections.get(last, ())))

    def newly_ignored(self, folder: str, before: bytes, after: bytes, files: Sequence[str]) -> str | None:
        """A checked file that a `.gitignore` in this folder would hide from the tools that read one."""
        old, new = (content.decode(errors="replace").splitlines() for content in (before, after))
        below = (file.removeprefix(folder) for file in files if file.startswith(folder))
        hidden = (folder + file for file in below if gitignore.matches(new, file) and not gitignore.matches(old, file))
        return next(filter(Patterns(self.globs).matching, hidden), None)

    def allows(self, suppression: "Suppression") -> bool:
        return any(map(suppression.is_allowed_by, self.allowed))

    @property
    def _languages(self) -> list[_Language]:
        """All of them, for a glob that ends in no plain extension."""
        found = [_language_of(glob) for glob in self.globs]
        return [language for language in _LANGUAGES if None in found or language in found]


@dataclass(frozen=True)
class Suppression:
    path: str
    line: int
    code: str  # the whole line
    text: str  # from the directive on
    kind: str
    codes: frozenset[str]
    directive: str  # up to the end of its codes, without spaces

    def __str__(self) -> str:
        return f"{one_line(self.path)}:{self.line}: {one_line(self.text, 100)}"

    def is_allowed_by(self, text: str) -> bool:
        """A text that names a code, or the start of one, allows no other beside it."""
        is_named = {code.startswith(tuple(_CODE.findall(text))) for code in self.codes}
        return "".join(text.split()) in self.directive and len(is_named) < 2

    def is_within(self, other: "Suppression") -> bool:
        return self.kind == other.kind and (not other.codes or frozenset() < self.codes <= other.codes)


def suppressions_in(path: str, content: bytes) -> Iterator[Suppression]:
    if not (language := _language_of(path)):
        return
    for number, line in enumerate(content.decode(errors="replace").split("\n"), 1):
        for found in re.finditer(language.suppression, line[:2000]):
            listed = _CODES.match(line, found.end())
            codes = frozenset(_CODE.findall(listed[1] or listed[2] or "") if listed else ())
            is_alone = not line[: found.start()].strip()  # it may then speak for the whole file
            kind = "".join(found[0].lower().split()) + " alone" * is_alone
            directive = "".join(line[found.start() : (listed or found).end()].split())
            yield Suppression(path, number, line.strip(), line[found.start() :].strip(), kind, codes, directive)


def added(before: Sequence[Suppression], after: Sequence[Suppression], removed_files: set[str]) -> list[Suppression]:
    """One is not new if its line has only moved, or if it replaces one as wide in its file or in a removed file."""
    old, new = _without(before, after), _without(after, before)
    found = []
    for suppression in new:
        near = (one for one in old if one.path == suppression.path or one.path in removed_files)
        if replaced := next((one for one in near if suppression.is_within(one)), None):
            old.remove(replaced)
        else:
            found.append(suppression)
    return found


def _without(these: Sequence[Suppression], others: Sequence[Suppression]) -> list[Suppression]:
    """Each of the others cancels one with the same line, and first one in its own file."""
    stayed, rest = Counter((one.path, one.code, one.kind) for one in others), []
    for one in these:
        stayed[key := (one.path, one.code, one.kind)] -= 1
        rest += [one] if stayed[key] < 0 else []
    moved, found = Counter(key[1:] for key in (+stayed).elements()), []
    for one in rest:
        moved[one.code, one.kind] -= 1
        found += [one] if moved[one.code, one.kind] < 0 else []
    return found


def _language_of(path: str) -> _Language | None:
    extension = posixpath.splitext(path)[1][1:].lower()
    return next((language for language in _LANGUAGES if extension in language.extensions.split()), None)
