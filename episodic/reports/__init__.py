"""Descriptions of corpora and episodes, for people to read."""
