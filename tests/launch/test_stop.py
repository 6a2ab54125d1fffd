"""`swarm stop` ends a run in any phase."""

import socket
from contextlib import closing

import pytest

from orchestrator.sandbox import engine
from tests.support.team import CHECKS, verified, wait_for


def test_it_ends_a_download_that_hangs(team, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as index:
        team.environment |= {
            "XDG_CACHE_HOME": str(tmp_path / "cache"),
            "ANTHROPIC_API_KEY": "dummy-key-for-no-provider",
        }
        team.environment |= {"PIP_INDEX_URL": f"http://127.0.0.1:{index.getsockname()[1]}", "PIP_TIMEOUT": "600"}
        team.environment |= {"PIP_CONFIG_FILE": "/dev/null"}
        team.configure(None, tasks=verified("a"), agent={"cli": "claude", "base_url": "http://127.0.0.1:9"}).start()
        team.until(lambda: "Downloading" in team.output)
        with index.accept()[0] as download:
            team.swarm("stop")
            assert "Stopped before the team started" in team.finish(3)
            while download.recv(4096):  # until pip has hung up
                pass


@pytest.mark.thorough
def test_it_ends_a_build_and_leaves_none_running(team, images):
    label = f"swarm-test-build={team.project.id}"
    recipe = f"FROM {images.of_files([])}\nLABEL {label}\nRUN sleep 600\n"
    team.configure(
        kind="docker", tasks=verified("a"), files={"Dockerfile": recipe}, sandbox={"dockerfile": "Dockerfile"}
    )
    with closing(engine.connect()) as client:
        team.start().until(lambda: client.api.containers(filters={"label": label}))
        team.swarm("stop")
        team.finish(3)
        wait_for(lambda: not client.api.containers(all=True, filters={"label": label}), "the build to end")
        for image in client.api.images(quiet=True, filters={"label": label}):
            client.api.remove_image(image)


def test_it_ends_the_first_measurement_even_if_the_address_is_damaged(team):
    team.hold_the_gate()
    team.configure(tasks=verified("a"), tests=[CHECKS], files={"checks/a.sh": "true\n"}).start().wait_until_testing()
    team.project.address_file.write_text("[1")

    assert "is damaged" in team.swarm("pause", status=1)
    team.swarm("stop")
    team.finish(3)
