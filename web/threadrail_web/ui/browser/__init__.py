"""Access to the DOM, the network and storage."""
