"""Example plug-ins for swarm, one of each kind."""
