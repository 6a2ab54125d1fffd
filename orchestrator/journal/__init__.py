"""The supervisor's memory: events in SQLite, and the state that they add up to."""
