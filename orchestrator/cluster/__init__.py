"""A project whose supervisor is in a cluster: what runs in its Pod, and how the user's machine reaches it."""

from pathlib import Path

POD = "swarm-supervisor-0"
SECRET = "swarm-keys"

# On the supervisor's volume.
ROOT = Path("/data/project")
DESIRED_RUN = Path("/data/wish.json")
OUTPUT = Path("/data/run.txt")
OUTCOME = Path("/data/outcome")  # its exit status

# Exit statuses of `exec_server`.
SUCCEEDED = 98  # for a long command, since kubectl can exit with 0 when its connection is cut
NOTHING_SENT = 99
