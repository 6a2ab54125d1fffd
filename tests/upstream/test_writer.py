"""The branch moves only inside a transaction."""

import asyncio
from contextlib import closing

import pytest

from orchestrator.journal.store import Journal
from orchestrator.supervisor.run_spec import StartingPoint
from orchestrator.supervisor.upstream_setup import open_upstream


def test_transactions_take_turns_and_one_that_is_over_moves_nothing(team):
    team.commit({"count": "0"})

    async def main(journal):
        writer = await open_upstream(
            team.project, journal, StartingPoint(team.root, "main", team.git("rev-parse", "@"))
        )

        async def count():
            async with writer.transaction() as transaction:
                number = int(writer.repository.read(journal.state.git.tip, "count"))
                await transaction.write("Count", {"count": b"%d" % (number + 1)})
            return transaction

        over, *_ = await asyncio.gather(*(count() for _ in range(5)))
        with pytest.raises(AssertionError, match="this transaction is over"):
            await over.write("Too late", {"count": b"0"})

    with team.project.locked(), closing(Journal(team.project.journal)) as journal:
        asyncio.run(main(journal))
    assert team.upstream("show", "main:count") == "5"
