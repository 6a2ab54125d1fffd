"""The checks of `swarm doctor`."""
