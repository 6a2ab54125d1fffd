"""Finds what a run has left running."""

from contextlib import closing

import psutil

from orchestrator.sandbox import docker, engine


def leftovers(team, kind):
    found = [
        p.pid
        for p in psutil.process_iter(["environ"])
        if team.project.id in (p.info["environ"] or {}).get("SWARM_SANDBOX", "")
    ]
    found += list(team.project.disks.glob("*"))
    if kind == "docker":
        with closing(engine.connect()) as client:
            ours = {"label": f"{docker.PROJECT_LABEL}={team.project.id}"}
            found += [c["Id"] for c in client.api.containers(all=True, filters=ours)]
            found += [volume["Name"] for volume in client.api.volumes(ours)["Volumes"] or ()]
    return found
