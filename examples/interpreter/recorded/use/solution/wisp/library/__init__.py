"""The libraries that `use` loads on demand. Each has a dictionary named EXPORTS."""
