"""Reads what has become of a Pod from what the API server says of it."""

from dataclasses import dataclass
from typing import Any

from orchestrator.text import last_lines, one_line

_NO_IMAGE = ("ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")  # not ErrImagePull, a first failed try
_NO_START = ("CrashLoopBackOff", "CreateContainerConfigError", "CreateContainerError")


@dataclass(frozen=True)
class Standing:
    """Each text is a cause, or empty."""

    is_scheduled: bool = False
    unschedulable: str = ""
    broken: str = ""  # a container of it does not start
    leaving: str = ""  # it runs until its grace period is over
    gone: str = ""
    restarts: int = 0
    exhausted: str | None = None  # the limit that caused its end, or its last restart


def standing_of(pod: dict[str, Any], is_deleted: bool = False) -> Standing:
    status = pod.get("status", {})
    conditions = {condition["type"]: condition for condition in status.get("conditions", ())}
    scheduled, disruption = conditions.get("PodScheduled", {}), conditions.get("DisruptionTarget", {})
    leaving = "it was deleted" if is_deleted or "deletionTimestamp" in pod["metadata"] else ""
    leaving = _cause(disruption) if disruption.get("status") == "True" else leaving
    has_ended = status.get("phase") in ("Failed", "Succeeded")
    warden: dict[str, Any] = next(iter(status.get("containerStatuses", ())), {})
    exhausted = None
    if "OOMKilled" in (warden.get(key, {}).get("terminated", {}).get("reason") for key in ("state", "lastState")):
        exhausted = "memory"
    if status.get("reason") == "Evicted":
        exhausted = "disk" if "exceeds the limit" in status.get("message", "") else None
    containers = (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ()))
    return Standing(
        is_scheduled="nodeName" in pod["spec"],
        unschedulable=_cause(scheduled) if scheduled.get("status") == "False" else "",
        broken=next(filter(None, map(_fault_of, containers)), ""),
        leaving=leaving,
        gone=(_cause(status) or leaving or "it ended") if is_deleted or has_ended else "",
        restarts=warden.get("restartCount", 0) + ("terminated" in warden.get("state", {})),
        exhausted=exhausted,
    )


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
