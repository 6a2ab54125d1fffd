"""Sandboxes in a cluster. A disk is a Pod, in which a warden runs one sandbox after another."""
