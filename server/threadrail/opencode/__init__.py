"""All that knows OpenCode: where it keeps things, how to read them, and how to drive it."""
