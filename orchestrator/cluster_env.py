"""Whether this process is in the supervisor's Pod, which is given these variables."""

import os

POD_IP = "SWARM_POD_IP"
NAMESPACE = "SWARM_NAMESPACE"


def is_in_cluster() -> bool:
    return POD_IP in os.environ


def unset(variable: str, remedy: str) -> str:
    """The message for a secret that is missing."""
    return f"${variable} is not set. {remedy}" + (" Then run `swarm cluster keys`." if is_in_cluster() else "")
