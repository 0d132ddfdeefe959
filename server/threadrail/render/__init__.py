"""Makes HTML. All that a model, a tool or a file name controls is escaped here, once."""
