"""The transcript, and moving through it."""
