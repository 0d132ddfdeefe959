"""Reading sessions: the list, the outline, previews and windows."""
