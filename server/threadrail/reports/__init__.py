"""Delegation: child sessions, their reports, and the tools through which agents reach both."""
