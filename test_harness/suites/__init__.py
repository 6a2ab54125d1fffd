"""The kinds of suite that a project describes for itself. Each module's `run` yields a job's results."""
