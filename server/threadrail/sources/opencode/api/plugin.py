"""How a tool call names its session: in `_meta` in 2.x, and through a plugin in 1.x."""

import json
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from threadrail.domain.driver import ToolServer
from threadrail.domain.settings import write_private

PLUGIN_FILE = "threadrail-plugin.js"
PLUGIN_HEADER = "x-threadrail-plugin"
STAMP_ARGUMENT = "_caller"
SESSION_META_KEY = "ai.opencode/sessionID"
TOOL_TIMEOUT_MS = 120_000


def plugin_connection(tools: ToolServer) -> dict[str, Any]:
    headers = {"authorization": f"Bearer {tools.token}", PLUGIN_HEADER: "1"}
    return {"type": "remote", "url": tools.url, "oauth": False, "timeout": TOOL_TIMEOUT_MS, "headers": headers}


def install_plugin(folder: Path, tools: ToolServer) -> Path:
    plugin = folder / PLUGIN_FILE
    write_private(plugin.with_suffix(".json"), json.dumps(plugin_connection(tools)))
    write_private(plugin, files(__package__).joinpath(PLUGIN_FILE).read_text())
    return plugin


def take_caller(meta: Mapping[str, Any], headers: Mapping[str, str], arguments: dict[str, Any]) -> str | None:
    """Removes the stamp from the arguments. It counts only on the plugin's connection, where no model wrote it."""
    stamp = arguments.pop(STAMP_ARGUMENT, None)
    caller = meta.get(SESSION_META_KEY)
    if caller is None and PLUGIN_HEADER in headers and isinstance(stamp, dict):
        caller = stamp.get("sessionID")
    return caller if isinstance(caller, str) else None
