"""A project whose supervisor is in a cluster: what runs in its Pod, and how the user's machine reaches it."""

from pathlib import Path

POD = "swarm-supervisor-0"
SECRET = "swarm-keys"

# On the supervisor's volume.
ROOT = Path("/data/project")
WISH = Path("/data/wish.json")  # the arguments of the run that the user wants to go on
OUTPUT = Path("/data/run.txt")
OUTCOME = Path("/data/outcome")  # its exit status

NOTHING_SENT = 99  # an exit status of the resident's
