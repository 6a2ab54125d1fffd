"""The user's remote: following a branch of it, publishing branches for it, and the forge's issues and pull requests."""
