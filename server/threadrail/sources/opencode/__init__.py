"""OpenCode, 2.x and 1.x: its database, and its server."""

NAME = "opencode"
LABEL = "OpenCode"
