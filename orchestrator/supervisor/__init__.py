"""The one process that runs a team: it hands out sessions, holds the clocks, and decides when to stop."""
