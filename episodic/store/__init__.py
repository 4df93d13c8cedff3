"""The on-disk format: building it, keeping it fresh, and viewing it as a corpus."""
