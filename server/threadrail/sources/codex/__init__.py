"""Codex's rollout files."""

NAME = "codex"
LABEL = "Codex"
ID_PREFIX = "codex-"
PROVIDER = "openai"
FOLDER_VARIABLE = "CODEX_HOME"
USUAL_FOLDER = ".codex"  # in the home folder
TRANSCRIPTS = "sessions"  # in that folder
