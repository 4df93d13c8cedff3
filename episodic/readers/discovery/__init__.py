"""Find the files of a corpus, and what their paths and side files say."""
