"""Samples that are Python objects rather than files."""
