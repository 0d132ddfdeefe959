"""The rebuildable index: words, outline ranges, usage and edits, kept up to date by a process of its own."""
