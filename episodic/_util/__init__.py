"""Plumbing that knows nothing of samples or episodes."""
