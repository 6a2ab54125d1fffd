"""What the user writes: `swarm.yaml` and the task list, parsed once into plain types."""
