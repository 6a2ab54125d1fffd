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


def routed(command: click.Command) -> click.Command:
    def callback(**values: Any) -> None:
        root = repository_root()
        if root and _may_name_a_cluster(root) and not is_in_cluster() and not Project.at(root).is_running():
            from orchestrator.checkout import Checkout
            from orchestrator.commands.cluster_forwarding import Forwarder
            from orchestrator.config.load import load_config

            if (config := load_config(root)).sandbox.kind == "kubernetes":
                sys.exit(Forwarder(Checkout(root), config).forward(command, values))
        assert command.callback
        command.callback(**values)

    twin = copy.copy(command)
    twin.callback, twin.params = callback, list(command.params)
    return twin


def repository_root() -> Path | None:
    return next((folder for folder in (Path.cwd(), *Path.cwd().parents) if (folder / ".git").exists()), None)


def _may_name_a_cluster(root: Path) -> bool:
    """A glance, since reading the settings takes longer than all of `swarm status`. UTF-16 is what has NULs."""
    with suppress(OSError), (root / "swarm.yaml").open("rb") as file:
        return bool(re.search(rb"""(?m)^[^#\n]*\bkind\W+kubernetes""", file.read(1024**2).replace(b"\0", b"")))
    return False
