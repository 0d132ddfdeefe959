"""The composer, and what waits above it."""
