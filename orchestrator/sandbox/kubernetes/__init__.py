"""Sandboxes in a cluster. A disk is a Pod, whose init process runs one sandbox after another."""
