"""Sandboxes in a cluster. A disk is a Pod, in which a warden runs one sandbox after another."""

import os

# The supervisor's Pod is given these.
POD_IP = "SWARM_POD_IP"
NAMESPACE = "SWARM_NAMESPACE"


def is_in_cluster() -> bool:
    return POD_IP in os.environ
