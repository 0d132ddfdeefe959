"""Looking back on work: turns, changed files, descendants and what it all cost."""
