"""Find what would spoil an experiment, before it runs."""
