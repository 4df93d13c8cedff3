"""Published layouts, one to a file."""
