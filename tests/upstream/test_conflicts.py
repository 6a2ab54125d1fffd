"""The conflicts that git alone resolves, on real merges."""

import pytest

from orchestrator.config.merge import MergeSettings
from orchestrator.upstream.conflicts import Method, resolve
from orchestrator.upstream.repository import Repository


@pytest.fixture
def merged(tmp_path):
    repository = Repository(tmp_path / "upstream.git")
    repository.prepare("main")
    repository.git("config", "core.fsync", "none")

    def merge(base, ours, theirs, path="file", attributes="", **settings):
        """The file's content if it was resolved, or else what a sandbox would try."""
        empty = repository.commit(repository.tree({}), [], "Start")
        files = {".gitattributes": attributes.encode()} | ({} if base is None else {path: base.encode()})
        start = repository.commit_with(empty, files, "Base")
        onto, pushed = (repository.commit_with(start, {path: side.encode()}, "Side") for side in (ours, theirs))
        conflicted = repository.merge(onto, pushed)
        assert conflicted.conflicts == (path,)
        found = resolve(repository, MergeSettings(**settings), onto, conflicted)
        return repository.read(found.merge.tree, path).decode() if found.is_clean else found.to_try.get(path)

    return merge


def function(name, decorator=""):
    return f"\n\n{decorator}def {name}():\n    result = run()\n    assert result\n"


@pytest.mark.parametrize(
    ("before", "ours", "theirs", "after"),
    [
        ("# Changes\n\n", "- feat: one\n", "- feat: two\n", "- fix: old\n"),
        ("# Changes\r\n\r\n", "- one\r\n", "- two\r\n", "- old\r\n"),
        ("\ufeffÄnderungen\n=======\n", "- größer\n", "- 更多\n", ""),
        ("TABLE = {\n", '    "one": 1,\n', '    "two": 2,\n', "}\n"),
        ("[a]\n", "\n[b]\nx = 1\n", "\n[c]\ny = 1\n", ""),
        ("", 'register("one")\n', 'register("two")\n', ""),
        ("import os\n", function("test_one", "@slow\n"), function("test_two", "@slow\n"), ""),
        ("mod tests {\n", "    #[test]\n    fn one() {\n    }\n", "    #[test]\n    fn two() {\n    }\n", "}\n"),
        ("<<<<<<< shown in a manual\n=======\n>>>>>>> too\n", "one\n", "two\n", ""),
    ],
)
def test_what_both_sides_add_at_one_place_is_kept_in_landing_order(merged, before, ours, theirs, after):
    assert merged(before + after, before + ours + after, before + theirs + after) == before + ours + theirs + after


def test_sorted_imports_stay_sorted_and_a_missing_final_newline_is_no_change(merged):
    assert merged("import a\n", "import a\nimport b\nimport d\n", "import a\nimport c\n") == "".join(
        f"import {name}\n" for name in "abcd"
    )
    assert merged("old", "old\none", "old\ntwo") == "old\none\ntwo\n"


@pytest.mark.parametrize(
    ("base", "ours", "theirs"),
    [
        ("a\n", "b\n", "c\n"),
        ("a\n", "a\none\n", "A\ntwo\n"),
        ("a\n", "a\n\ndef helper(x):\n    return x\n", "a\n\ndef helper(x, y):\n    return y\n"),
        ("[tool]\n", "[tool]\ntimeout = 1\n", "[tool]\ntimeout = 2\n"),
        ("{\n}\n", '{\n  "left-pad": "1",\n}\n', '{\n  "left-pad": "2",\n}\n'),
        ("import a\n", "import a\nimport os\nimport b\n", "import a\nimport os\nimport c\n"),
        ("# Log\n", "# Log\n## Next\n- one\n", "# Log\n## Next\n- two\n"),
        ("T = {\n}\n", "T = {\n  '+': add,\n}\n", "T = {\n  '+': join,\n}\n"),
        ("import a\n", "import a\nfrom b import parse\n", "import a\nfrom c import parse\n"),
        ("class A:\n    a = 1\n", "class A:\n    a = 1\n\ndef free():\n    pass\n", "class A:\n    a = 1\n    b = 2\n"),
        ("deps:\n- a\n", "deps:\n- a\ndev:\n- b\n", "deps:\n- a\n- c\n"),
        ("[deps]\n", "[deps]\n\n[dev]\nb = 1\n", "[deps]\nc = 1\n"),
        ("# Log\n", "# Log\n## Next\n- one\n", "# Log\n- two\n"),
        ("Log\n", "Log\n\nNext\n----\n- one\n", "Log\n- two\n"),
        (None, "one\n", "two\n"),
        ("\0a\n", "\0a\none\n", "\0a\ntwo\n"),
    ],
)
def test_a_changed_line_or_the_same_thing_added_twice_needs_more(merged, base, ours, theirs):
    assert merged(base, ours, theirs) is Method.SYNTAX
    assert merged(base, ours, theirs, syntax=False) is None


def test_the_repositorys_attributes_and_the_settings_choose_the_method(merged):
    sides = ("a\n", "a\none\n", "a\ntwo\n")
    assert merged("a\n", "b\n", "c\n", "docs/NEWS ü.md", "*.md merge=union") == "b\nc\n"
    assert merged(*sides, attributes="file merge=mine") is Method.DRIVER
    assert merged(*sides, attributes="file merge=mine", drivers=False) is None
    assert merged(*sides, attributes="file -merge") is merged(*sides, attributes="file binary") is None
    assert merged(*sides, "crates/Cargo.lock", "Cargo.lock -merge") is Method.REGENERATED
    assert merged(*sides, "api.pb.go", regenerate={"*.pb.go": "make"}) is Method.REGENERATED
    assert merged(*sides, insertions=False) is Method.SYNTAX


@pytest.mark.parametrize(
    ("attribute", "is_clean", "to_try"),
    [
        ("text", True, None),
        ("merge=union", True, None),
        ("binary", False, None),
        ("-merge", False, None),
        ("merge=ours", False, Method.DRIVER),
    ],
)
def test_attributes_hold_even_where_the_lines_would_merge(tmp_path, attribute, is_clean, to_try):
    repository, path = Repository(tmp_path / "upstream.git"), 'a/[b] "c".dat'
    repository.prepare("main")
    repository.git("config", "core.fsync", "none")
    files = {"a/.gitattributes": f"*.dat {attribute}\n".encode(), path: b"1\n2\n3\n4\n"}
    start = repository.commit_with(repository.commit(repository.tree({}), [], "Start"), files, "Base")
    onto, pushed = (repository.commit_with(start, {path: side}, "Side") for side in (b"x\n2\n3\n4\n", b"1\n2\n3\ny\n"))

    found = resolve(repository, MergeSettings(), onto, repository.merge(onto, pushed))

    assert (found.is_clean, found.to_try.get(path)) == (is_clean, to_try)
