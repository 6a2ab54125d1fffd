"""A short `make untidy`."""

import pytest

from tests.support.untidy.model import LANDED
from tests.support.untidy.steps import Run


@pytest.mark.thorough
@pytest.mark.parametrize("seed", [5, 16], ids=["without a suite", "with a suite"])
def test_the_branch_and_the_tasks_follow_the_model_whatever_untidy_agents_do(team, seed):
    verdicts = Run(team, seed).play(150)

    assert verdicts[LANDED] >= 3
