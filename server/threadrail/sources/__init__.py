"""The only code that knows one particular program."""
