"""The live page of `swarm watch --web`, and the report as one HTML file."""
