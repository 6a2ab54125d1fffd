import asyncio

from orchestrator.project import Project
from orchestrator.sandbox.local import LocalDisks


def test_a_disk_can_be_removed_twice_at_once(tmp_path):
    project = Project.at(tmp_path)
    for number in range(500):
        (project.disks / "one" / str(number) / "deeper").mkdir(parents=True)
    disks = LocalDisks(project)

    async def main():
        await asyncio.gather(disks.remove_disk("one"), disks.remove_disk("one"))
        return await disks.disks()

    assert asyncio.run(main()) == set()
