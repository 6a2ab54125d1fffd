"""The supervisor's decisions, as pure functions of the state."""
