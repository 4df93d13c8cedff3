"""The `episodic` command."""
