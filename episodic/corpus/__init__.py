"""`load`, `Corpus` and its views."""
