"""A browser workbench for the OpenCode coding agent."""
