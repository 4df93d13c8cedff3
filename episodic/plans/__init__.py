"""Seeds and indices to row numbers, in NumPy alone."""
