"""Reads what has become of a Pod from what the API server says of it."""

import re
from dataclasses import dataclass
from typing import Any

from orchestrator.sandbox.contract import Exit
from orchestrator.text import last_lines, one_line

_NO_IMAGE = ("ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")  # not ErrImagePull, a first failed try
_NO_START = ("CrashLoopBackOff", "CreateContainerConfigError", "CreateContainerError")
_OVER_ITS_OWN_LIMIT = re.compile(r"exceeds the (total )?limit|exceeded its local ephemeral storage limit")


@dataclass(frozen=True)
class PodStatus:
    """Each text is a cause, or empty."""

    is_scheduled: bool = False
    unschedulable: str = ""
    broken: str = ""  # a container of it does not start
    leaving: str = ""  # it runs until its grace period is over
    gone: str = ""
    restarts: int = 0
    ran_out_of_memory: bool = False  # at its last restart
    ran_out_of_disk: bool = False

    @property
    def going(self) -> str:
        return self.gone or self.leaving


def status_of(pod: dict[str, Any], is_deleted: bool = False) -> PodStatus:
    status = pod.get("status", {})
    conditions = {condition["type"]: condition for condition in status.get("conditions", ())}
    scheduled, disruption = conditions.get("PodScheduled", {}), conditions.get("DisruptionTarget", {})
    leaving = "it was deleted" if is_deleted or "deletionTimestamp" in pod["metadata"] else ""
    leaving = _cause(disruption) if disruption.get("status") == "True" else leaving
    has_ended = status.get("phase") in ("Failed", "Succeeded")
    container: dict[str, Any] = next(iter(status.get("containerStatuses", ())), {})
    end = container.get("state", {}).get("terminated") or container.get("lastState", {}).get("terminated", {})
    is_evicted = status.get("reason") == "Evicted"
    containers = (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ()))
    return PodStatus(
        is_scheduled="nodeName" in pod["spec"],
        unschedulable=_cause(scheduled) if scheduled.get("status") == "False" else "",
        broken=next(filter(None, map(_fault_of, containers)), ""),
        leaving=leaving,
        gone=(_cause(status) or leaving or "it ended") if is_deleted or has_ended else "",
        restarts=container.get("restartCount", 0) + ("terminated" in container.get("state", {})),
        # A runtime can miss that a kill was for memory. Nothing else kills the init process of a Pod that stays.
        ran_out_of_memory=end.get("reason") == "OOMKilled"
        or (end.get("exitCode") == 137 and not (leaving or has_ended)),
        ran_out_of_disk=is_evicted and bool(_OVER_ITS_OWN_LIMIT.search(status.get("message", ""))),
    )


def exit_of(pod_status: PodStatus, has_restarted: bool) -> Exit:
    """Of a sandbox whose Pod did not report its end."""
    cause = f"its Pod was taken away: {pod_status.going}" if pod_status.going else "the connection to its Pod was lost"
    if pod_status.ran_out_of_disk:
        return Exit(137, cause, "disk")
    if has_restarted and pod_status.ran_out_of_memory:
        return Exit(137, cause, "memory")
    return Exit(137, cause, is_imposed=True)


def _cause(part: dict[str, Any]) -> str:
    return one_line(part.get("message") or part.get("reason", ""), 400)


def _fault_of(container: dict[str, Any]) -> str:
    waiting = container.get("state", {}).get("waiting", {})
    if waiting.get("reason") in _NO_IMAGE:
        return (
            f"the image {one_line(container['image'])} cannot be pulled: {_cause(waiting)}\n"
            "Check that it was pushed, and that the Pod template has the `imagePullSecrets` for it."
        )
    if waiting.get("reason") in _NO_START:
        said = container.get("lastState", {}).get("terminated", {}).get("message", "")
        return f"its container {container['name']} does not start: {_cause(waiting)}\n{last_lines(said, 6)}".strip()
    return ""
