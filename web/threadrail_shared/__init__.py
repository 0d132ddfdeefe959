"""Formats that the server and the page both use. Standard library only."""
