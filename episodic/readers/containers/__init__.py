"""Files that hold many samples, of a kind that only their content tells."""
