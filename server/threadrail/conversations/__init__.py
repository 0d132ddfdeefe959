"""Starting and continuing conversations, each exactly once."""
