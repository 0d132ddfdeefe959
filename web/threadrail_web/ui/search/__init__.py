"""Searching all sessions, and finding in one."""
