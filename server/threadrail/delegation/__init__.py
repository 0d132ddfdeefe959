"""Child sessions: starting them, their rights, their tools, and delivering their reports."""
