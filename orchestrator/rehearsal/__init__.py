"""Replays a repository's own history through the swarm, with scripted agents."""
