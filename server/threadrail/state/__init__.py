"""What Threadrail itself must not lose."""
