"""What surrounds a session: the list, dialogs, notices and keys."""
