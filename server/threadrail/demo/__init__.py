"""A made-up project with its sessions, for trying Threadrail and for its tests."""
