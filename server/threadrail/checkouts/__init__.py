"""Looks at files, changes them, and looks again: snapshots, undo, worktrees and the bin."""
