"""`protected` against git's own reading of the same patterns."""

import os
import random
import subprocess

import pytest

from orchestrator.config import gitignore
from orchestrator.config.load import parse_config
from orchestrator.config.proposal import parse_proposal
from orchestrator.errors import SetupError

NAMES = ["a", "b", "ab", "a1", "a.py", "[a]", "a b", "a ", " a", "#a", "!a", "*", "a\\b", "-", "]", "^", "a\nb", "b\n"]
STEPS = ["a", "b", "*", "**", "***", "?", "a*", "*b", "*.py", "a?b", "a b", " a", "a ", r"a\ ", r"\#a", r"\!a"]
STEPS += [r"\*", r"\[a]", r"a\\b", r"\a", "[ab]", "[!a]", "[^a]*", "[a-b]*", "a[!x]b", "[]]", "[!]]", "[a-]", "[[]a]"]
STEPS += [r"[\]a]", "[a^]", "a[[:digit:]]", "[[:alpha:][:punct:]]", "a[[:space:]]*", "a[/1]", r"[\--\^]", r"a\/b"]
STEPS += ["a\t", "a  ", r"a\  ", "[ ]a", "[a", "#a", "a/**/b", "**/**", "a\\", "[[:nope:]]"]


def test_patterns_match_what_git_ignores(tmp_path):
    """Each list is the .gitignore of a folder of its own, so that one run of git answers for all."""
    choose = random.Random(0)

    def pattern():
        steps = "/".join(choose.choices(STEPS, k=choose.choice([1, 1, 2, 3])))
        return choose.choice(["", "", "!"]) + choose.choice(["", "", "/"]) + steps + choose.choice(["", "", "/"])

    lists = [[step] for step in STEPS] + [[pattern() for _ in range(choose.randint(1, 5))] for _ in range(600)]
    lists += [["a**"], ["a/**b"], ["a/**.py"]]  # not `a**/b`, where git 2.47 departs from its own manual
    asked = {}
    for number, patterns in enumerate(lists):
        (tmp_path / str(number)).mkdir()
        (tmp_path / str(number) / ".gitignore").write_text("\n".join(patterns) + "\n")
        deeper = ("/".join(choose.choices(NAMES + NAMES[:2] * 5, k=choose.randint(2, 4))) for _ in range(40))
        asked |= {f"{number}/{path}": (patterns, path) for path in (*NAMES, *deeper)}
    options = {"cwd": tmp_path, "env": {"PATH": os.environ["PATH"]}, "check": True, "capture_output": True}
    subprocess.run(["git", "init"], **options)
    ignored = subprocess.run(["git", "check-ignore", "-z", "--stdin"], input="\0".join(asked), text=True, **options)
    ignored = set(ignored.stdout.split("\0"))

    assert 0.1 < len(ignored) / len(asked) < 0.9
    assert [case for name, case in asked.items() if gitignore.matches(*case) != (name in ignored)] == []


@pytest.mark.parametrize(
    ("patterns", "path", "is_match"),
    [
        (["tests/"], "TESTS/a.py", True),
        (["caf\u00e9/"], "cafe\u0301/a", True),
        (["cafe\u0301/"], "CAF\u00c9/a", True),
        (["test_[a-z]*.py"], "src/test_a.py", True),
        (["test_[a-z]*.py"], "test_A.py", False),
        (["*.py", "!setup.py"], "Setup.py", True),
    ],
)
def test_another_spelling_can_add_to_what_matches_and_never_take_from_it(patterns, path, is_match):
    assert gitignore.matches(patterns, path) is is_match


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("'test_[a-z.py'", "never closed"),
        ("'a[]'", "never closed"),
        ("'[z-a]'", "backwards"),
        ("'[[:letter:]]'", "no class"),
        (r"'tests\'", "backslash"),
        (r"'tests\unit'", "does not separate"),
        ("'#notes'", "comment"),
        ("'../tests'", "no path matches"),
        ("'a//b'", "no path matches"),
        ("'/'", "no path matches"),
        ("'!'", "no path matches"),
        ("' '", "no path matches"),
        (r'"a\nb"', "several lines"),
    ],
)
def test_a_pattern_that_would_protect_nothing_is_refused(pattern, cause):
    settings = f"protected:\n  - tests/\n  - {pattern}\n".encode()

    with pytest.raises(SetupError, match=f"swarm.yaml:3: protected.1: .*{cause}"):
        parse_config(settings + b"agent: {cli: claude}")
    with pytest.raises(SetupError, match=cause):
        parse_proposal(settings)
