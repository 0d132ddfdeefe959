"""Limits on which the server and the page have to agree."""

MAX_RESIDENT = 400  # messages that the page holds at once
BATCH_IDS = 12  # previews in one request
EXCERPT_CHARS = 4096  # of a preview
CAPTION_IDS = 100  # labels or summaries in one request
