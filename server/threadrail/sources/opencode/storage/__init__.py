"""Reads OpenCode's database, of either generation. Nothing here writes to it."""
