"""Projections of the state, for people and for tools: the overview, the board and the report."""
