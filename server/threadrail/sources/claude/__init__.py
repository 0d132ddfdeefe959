"""Claude Code's transcripts."""

NAME = "claude"
LABEL = "Claude Code"
ID_PREFIX = "claude-"
PROVIDER = "anthropic"
FOLDER_VARIABLE = "CLAUDE_CONFIG_DIR"
USUAL_FOLDER = ".claude"  # in the home folder
TRANSCRIPTS = "projects"  # in that folder
