"""Who may reach the server, and how they prove it."""
