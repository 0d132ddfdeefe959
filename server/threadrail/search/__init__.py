"""Queries, ranking and snippets."""
