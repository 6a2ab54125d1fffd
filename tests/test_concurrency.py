"""Every task has an owner."""

import asyncio

import pytest

from orchestrator.concurrency import alongside, task_group


async def fail():
    raise KeyError("first")


def test_a_groups_error_is_raised_as_it_is_once_the_others_have_ended():
    async def main():
        with pytest.raises(KeyError, match="first"):
            async with task_group() as group:
                other = group.create_task(asyncio.Event().wait())
                group.create_task(fail())
        assert other.cancelled()

    asyncio.run(main())


def test_a_job_alongside_ends_with_the_block_and_its_failure_ends_the_block():
    async def main():
        async with alongside(asyncio.Event().wait()) as (job,):
            await asyncio.sleep(0)
        assert job.cancelled()
        with pytest.raises(KeyError):
            async with alongside(fail()):
                await asyncio.Event().wait()

    asyncio.run(main())
