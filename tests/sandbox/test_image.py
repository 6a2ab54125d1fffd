"""The user's own base image, with swarm's layer on it. Bases are made here, from this machine's files."""

import os
import time

import pytest

from orchestrator.sandbox import image
from tests.support.images import git_and_python


@pytest.mark.thorough
def test_an_agent_and_the_gate_run_on_the_users_image_whose_layer_is_cached(team, images):
    check = 'test "$FROM_THE_BASE" = yes -a "$(id -u)" = 1000 -a ! -e /usr/bin/ls'
    script = f"{check} && harness --help && echo 1 > made && git add . && git commit -qm Make && task done"
    tasks = [{"id": "only", "verify": f"{check} && test -e made"}]
    team.configure(
        script,
        "docker",
        tasks,
        attempts=1,
        sandbox={
            "image": images.of_files(
                git_and_python(), changes=["ENV FROM_THE_BASE=yes", 'ENTRYPOINT ["/no/such/program"]']
            )
        },
    )

    assert "Building the sandbox image" in team.swarm("run")
    assert "Building" not in team.swarm("run")


def test_a_base_that_cannot_be_given_git_is_refused_with_the_cause(team, images):
    team.configure("true", "docker", sandbox={"image": images.of_files(set())})

    assert "the image has no git" in team.swarm("run", status=2)


def test_an_image_is_pruned_two_weeks_after_its_last_use_unless_a_container_has_it(images, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(image, "REPOSITORY", repository := f"swarm-test-{os.getpid()}")
    (uses := tmp_path / "swarm" / "tools").mkdir(parents=True)
    for name, days in {"recent": 13, "old": 15, "held": 15}.items():
        images.client.api.tag(base := images.of_files(set(), {name: ""}), repository, name)
        images.client.api.remove_image(base)
        (uses / f"{name}.used").touch()
        os.utime(uses / f"{name}.used", (0, time.time() - days * 86400))
    container = images.client.containers.create(f"{repository}:held", "sh")
    try:
        image.prune_images(images.client)
    finally:
        container.remove()

    left = {tag.partition(":")[2] for found in images.client.images.list(repository) for tag in found.tags}
    assert left == {"recent", "held"}
