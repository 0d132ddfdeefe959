"""Reports: storing them, their envelopes, and who may read which."""
