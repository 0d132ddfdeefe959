"""Notices changes, whichever process made them, and tells the open tabs."""
