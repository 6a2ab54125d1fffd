"""Decides whether a command is carried out on this machine or in a cluster, at no cost to those that stay."""

import copy
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from orchestrator.cluster_env import is_in_cluster
from orchestrator.project import Project
from orchestrator.project.work_tree import repository_root

_SELF_SUFFICIENT = ("status", "stop", "clean", "doctor")  # they have to be quick, or to work on a damaged journal


def routed(command: click.Command) -> click.Command:
    def callback(**values: Any) -> None:
        root = repository_root()
        if root and _may_name_a_cluster(root) and not is_in_cluster() and not Project.at(root).is_running():
            from orchestrator.checkout import Checkout
            from orchestrator.commands.cluster_forwarding import Forwarder
            from orchestrator.config.load import load_config

            if (config := load_config(root)).sandbox.kind == "kubernetes":
                sys.exit(Forwarder(Checkout(root), config).forward(command, values))
        if root and command.name not in _SELF_SUFFICIENT and Project.at(root).upstream.is_dir():
            from orchestrator.launch.catch_up import catch_up

            catch_up(Project.at(root))
        assert command.callback
        command.callback(**values)

    twin = copy.copy(command)
    twin.callback, twin.params = callback, list(command.params)
    return twin


def _may_name_a_cluster(root: Path) -> bool:
    """A glance, since reading the settings takes longer than all of `swarm status`. UTF-16 is what has NULs."""
    with suppress(OSError), (root / "swarm.yaml").open("rb") as file:
        return bool(re.search(rb"""(?m)^[^#\n]*\bkind\W+kubernetes""", file.read(1024**2).replace(b"\0", b"")))
    return False
