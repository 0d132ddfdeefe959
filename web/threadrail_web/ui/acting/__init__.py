"""Actions on a message, a session or files, and the panel that reviews them."""
