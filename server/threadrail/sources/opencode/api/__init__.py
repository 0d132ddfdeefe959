"""Drives OpenCode's server, of either generation. Provider keys, which it hands out freely, go no further."""
