"""How Threadrail starts programs of its own."""

import subprocess
from typing import Any

# Options that keep a child process out of reach of the terminal's Ctrl+C. Each system ignores the other's.
DETACHED: dict[str, Any] = {
    "start_new_session": True,
    "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
}
