"""Reads sessions that a program appends to files of JSON lines. A source says only what a line means."""
