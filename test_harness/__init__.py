"""`harness`: a test runner written for a model to read."""
