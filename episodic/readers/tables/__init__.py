"""Readers of rows: tables, JSON, plain text and Python objects."""
