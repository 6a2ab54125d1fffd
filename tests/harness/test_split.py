"""Finding the culprits of a mixed build."""

import random
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from test_harness.culprits import find_culprits

ITEMS = [f"src/{number:02}.c" for number in range(40)]
MIX = """\
    printf . >> builds
    broken=$(xargs cat < "$1")
    case $broken in *alone*|*left*right*) echo 'error: wrong answer'; exit 1;; esac
"""


def search(items, culprits):
    fails = cache(lambda subset: any(subset >= set(culprit) for culprit in culprits))
    return sorted(find_culprits(items, fails)), fails.cache_info().misses


@pytest.fixture
def mixed(project):
    project.write(dict.fromkeys(ITEMS, "") | {"mix.sh": MIX})
    project.write({"src/03.c": "alone", "src/31.c": "alone", "src/10.c": "left", "src/25.c": "right"})
    project.configure({"name": "kernel", "split": "src/*.c", "run": "sh mix.sh {candidate}"})
    return project


def builds(project):
    count = len((project.root / "builds").read_text())
    (project.root / "builds").unlink()
    return count


@given(st.permutations(ITEMS), st.lists(st.integers(1, 3), max_size=5))
def test_every_independent_culprit_is_found_exactly(shuffled, sizes):
    culprits = sorted(sorted(shuffled[3 * index :][:size]) for index, size in enumerate(sizes))
    assert search(ITEMS, culprits)[0] == culprits


def test_an_item_with_two_partners_is_found_with_both():
    culprits = [["a", "b"], ["a", "d"]]
    assert search("abcde", culprits)[0] == culprits


@pytest.mark.parametrize("seed", range(5))
def test_three_culprits_and_a_pair_among_a_thousand_take_few_builds(seed):
    items = [f"{number:03}" for number in range(1000)]
    a, b, c, *pair = random.Random(seed).sample(items, 5)
    found, tests = search(items, [[a], [b], [c], pair])
    assert found == sorted([[a], [b], [c], sorted(pair)])
    assert tests < 70


def test_each_culprit_is_a_cause_and_a_repeat_run_is_cheap(mixed):
    report = mixed.report()
    assert report["passed"] == 36
    assert [cause["tests"] for cause in report["causes"]] == [["src/10.c", "src/25.c"], ["src/03.c"], ["src/31.c"]]
    assert report["causes"][0]["reason"] == "fails only with src/25.c: error: wrong answer"
    first = builds(mixed)
    assert mixed.report()["causes"] == report["causes"]
    assert builds(mixed) <= 9 < first

    assert mixed.statuses("src/31.c") == {"src/31.c": "failed"}
    assert builds(mixed) == 2
    mixed.write({"src/31.c": ""})
    assert mixed.statuses("src/31.c") == {"src/31.c": "passed"}
    assert mixed.report()["causes"] == report["causes"][:2]


def test_half_of_a_pair_fails_when_named_alone_with_nothing_remembered(mixed):
    assert mixed.statuses("src/25.c") == {"src/25.c": "failed"}


def test_agents_start_on_different_items(mixed):
    call = ["split", "--json", "--first", "--items", "src/*.c", "--run", "sh mix.sh {candidate}", "--agent"]
    first, second = (mixed.run(*call, agent).stdout for agent in "12")
    assert '"tests": ["src/03.c"]' in first
    assert '"tests": ["src/31.c"]' in second


def test_a_build_that_fails_without_any_candidate_blames_no_item(mixed):
    mixed.write({"mix.sh": "exit 1"})
    assert mixed.reasons() == {"kernel": "the build fails with the oracle alone: exit 1"}
