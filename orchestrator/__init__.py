"""The supervisor, and the `swarm` and `task` commands."""
